// Package password hashes and verifies the passwords of users and of links. Verification is limited in rate,
// against brute force, and in concurrency, so that guesses cannot use up the machine's CPU.
package password

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/edgelink/edgelink/internal/ratelimit"
)

// MaxBytes is the length limit of a password.
const MaxBytes = 1024

// At most maxConcurrent guesses are hashed at a time. Another guess waits up to maxWait for a slot.
const (
	maxConcurrent = 2
	maxWait       = 3 * time.Second
)

// Hash returns a salted hash. It uses bcrypt, which needs very little memory, because edges must stay small.
func Hash(password string) (string, error) {
	hash, err := bcrypt.GenerateFromPassword(prehash(password), bcrypt.DefaultCost)
	if err != nil {
		return "", fmt.Errorf("hash a password: %w", err)
	}
	return string(hash), nil
}

// IsHash reports whether text could have come from [Hash]. It refuses other costs, because with a high cost
// a single guess could occupy an edge's core for days.
func IsHash(text string) bool {
	cost, err := bcrypt.Cost([]byte(text))
	return err == nil && cost == bcrypt.DefaultCost && len(text) == 60
}

// prehash pre-hashes a password to avoid bcrypt's limit of 72 bytes, which is only 24 Chinese characters.
func prehash(password string) []byte {
	sum := sha256.Sum256([]byte(password))
	return base64.StdEncoding.AppendEncode(nil, sum[:])
}

// matches reports whether a guess is right. It also tries the guess without the surrounding spaces
// that a phone's keyboard or a paste may add.
func matches(hash, guess string) bool {
	for _, spelling := range slices.Compact([]string{guess, strings.TrimSpace(guess)}) {
		if bcrypt.CompareHashAndPassword([]byte(hash), prehash(spelling)) == nil {
			return true
		}
	}
	return false
}

// A Verifier checks guesses of passwords, within rate and concurrency limits.
type Verifier struct {
	limiter *ratelimit.Limiter
	slots   chan struct{}
}

// NewVerifier returns a verifier that counts wrong guesses in the limiter.
func NewVerifier(limiter *ratelimit.Limiter) *Verifier {
	return &Verifier{limiter: limiter, slots: make(chan struct{}, maxConcurrent)}
}

// Verify reports whether a guess is right, or else how long to wait if the guess could not be checked. A wrong guess
// costs a token from each bucket. Tokens are taken first and refunded afterwards, so that concurrent guesses
// cannot exceed the limit.
func (v *Verifier) Verify(
	ctx context.Context,
	hash, guess string,
	buckets ...ratelimit.Bucket,
) (right bool, wait time.Duration) {
	if _, wait := v.limiter.TakeAll(ctx, 1, buckets...); wait > 0 {
		return false, wait
	}
	defer func() {
		if right || wait > 0 {
			v.limiter.Refund(ctx, 1, buckets...)
		}
	}()
	select {
	case v.slots <- struct{}{}:
		defer func() { <-v.slots }()
		return matches(hash, guess), 0
	case <-time.After(maxWait):
		return false, maxWait
	}
}
