// Package password hashes the passwords of users and of links, and checks guesses
// at a pace that neither finds a password nor takes the machine.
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

// A guess waits for at most maxWait to be one of the atOnce that are hashed.
const (
	atOnce  = 2
	maxWait = 3 * time.Second
)

// Hash returns a salted hash. It is bcrypt, which needs no memory to speak of, as
// edges must stay small.
func Hash(password string) (string, error) {
	hash, err := bcrypt.GenerateFromPassword(condense(password), bcrypt.DefaultCost)
	if err != nil {
		return "", fmt.Errorf("hash a password: %w", err)
	}
	return string(hash), nil
}

// IsHash reports whether text could be from [Hash]. One with a higher cost would let
// a single guess take an edge's core for days.
func IsHash(text string) bool {
	cost, err := bcrypt.Cost([]byte(text))
	return err == nil && cost == bcrypt.DefaultCost && len(text) == 60
}

// condense gets round bcrypt's limit of 72 bytes, which is 24 Chinese characters.
func condense(password string) []byte {
	sum := sha256.Sum256([]byte(password))
	return base64.StdEncoding.AppendEncode(nil, sum[:])
}

// matches forgives the spaces that a phone's keyboard or a paste puts around a guess.
func matches(hash, guess string) bool {
	for _, spelling := range slices.Compact([]string{guess, strings.TrimSpace(guess)}) {
		if bcrypt.CompareHashAndPassword([]byte(hash), condense(spelling)) == nil {
			return true
		}
	}
	return false
}

// A Verifier checks guesses.
type Verifier struct {
	limiter *ratelimit.Limiter
	turns   chan struct{}
}

// NewVerifier returns a guard.
func NewVerifier(limiter *ratelimit.Limiter) *Verifier {
	return &Verifier{limiter: limiter, turns: make(chan struct{}, atOnce)}
}

// Verify judges a guess, or else says how long to wait before the next. A wrong
// guess costs a turn from each bucket. Turns are taken first and given back, so
// that guesses made at once cannot slip through together.
func (g *Verifier) Verify(
	ctx context.Context,
	hash, guess string,
	buckets ...ratelimit.Bucket,
) (right bool, wait time.Duration) {
	if _, wait := g.limiter.TakeAll(ctx, 1, buckets...); wait > 0 {
		return false, wait
	}
	defer func() {
		if right || wait > 0 {
			g.limiter.Refund(ctx, 1, buckets...)
		}
	}()
	select {
	case g.turns <- struct{}{}:
		defer func() { <-g.turns }()
		return matches(hash, guess), 0
	case <-time.After(maxWait):
		return false, maxWait
	}
}
