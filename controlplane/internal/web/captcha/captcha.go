// Package captcha issues and checks challenges of a few digits, which a person reads or hears. A challenge is only a
// signed id, so any control plane can render and check it. It is stored only when it is answered, to prevent a replay.
package captcha

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/dchest/captcha"
	"golang.org/x/text/width"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/ratelimit"
	"github.com/edgelink/edgelink/internal/visitor"
)

const (
	lifetime   = 10 * time.Minute
	digitCount = 6
	// maxRenders limits the images and sounds that one address may fetch in a minute.
	maxRenders = 30
	// maxAttempts limits the answers that one address may submit in a minute.
	maxAttempts = 20
)

// Captcha issues, renders and checks the challenges of an installation.
type Captcha struct {
	db      *db.DB
	limiter *ratelimit.Limiter
	key     []byte
}

// Open returns a Captcha that derives its challenges from the installation's secret.
func Open(ctx context.Context, d *db.DB, limiter *ratelimit.Limiter) (*Captcha, error) {
	settings, err := origin.ReadSettings(ctx, d)
	return &Captcha{db: d, limiter: limiter, key: []byte("captcha " + settings.PassKey)}, err
}

// New returns the id of a new challenge: its expiry time, a random part and a signature.
func (c *Captcha) New() string {
	expires := time.Now().Add(lifetime).Unix()
	return c.sign(strconv.FormatInt(expires, 10) + "-" + rand.Text())
}

func (c *Captcha) sign(text string) string {
	return text + "-" + hex.EncodeToString(c.mac("id " + text)[:8])
}

func (c *Captcha) mac(text string) []byte {
	hash := hmac.New(sha256.New, c.key)
	hash.Write([]byte(text))
	return hash.Sum(nil)
}

// digits returns a challenge's digits, each as a number from 0 to 9.
func (c *Captcha) digits(id string) []byte {
	digits := c.mac("digits " + id)[:digitCount]
	for i := range digits {
		digits[i] %= 10
	}
	return digits
}

// Solution returns the correct answer to a challenge.
func (c *Captcha) Solution(id string) (text string) {
	for _, digit := range c.digits(id) {
		text += strconv.Itoa(int(digit))
	}
	return text
}

// Picture returns a challenge as a PNG.
func (c *Captcha) Picture(ctx context.Context, from visitor.Client, id string) (io.WriterTo, error) {
	if _, err := c.checkChallenge(ctx, "drawings", maxRenders, from, id); err != nil {
		return nil, err
	}
	return captcha.NewImage(id, c.digits(id), captcha.StdWidth, captcha.StdHeight), nil
}

// Sound returns a challenge as a WAV, in the language "en" or "zh".
func (c *Captcha) Sound(ctx context.Context, from visitor.Client, id, language string) (io.WriterTo, error) {
	if _, err := c.checkChallenge(ctx, "drawings", maxRenders, from, id); err != nil {
		return nil, err
	}
	return captcha.NewAudio(id, c.digits(id), language), nil
}

// Check verifies an answer. It uses the challenge up, whether or not the answer is right.
func (c *Captcha) Check(ctx context.Context, from visitor.Client, id, answer string) error {
	expires, err := c.checkChallenge(ctx, "tries", maxAttempts, from, id)
	if err != nil {
		return err
	}
	const insert = `INSERT INTO tried_captchas (id, expires_at) VALUES (?, ?)`
	firstAttempt, err := c.db.InsertIgnore(ctx, insert, id, expires.UnixMilli())
	if err != nil {
		return fmt.Errorf("use up a captcha: %w", err)
	}
	// Spaces are ignored, and full-width digits are accepted.
	typed := strings.Join(strings.Fields(width.Fold.String(answer)), "")
	if !firstAttempt || typed != c.Solution(id) {
		return problem.Invalid("captcha", "captcha_wrong", "those were not the digits; try these new ones")
	}
	return nil
}

// checkChallenge applies the client's rate limit for the action, and then verifies the id's expiry time and signature.
func (c *Captcha) checkChallenge(
	ctx context.Context,
	action string,
	perMinute int,
	from visitor.Client,
	id string,
) (expires time.Time, _ error) {
	_, wait := c.limiter.TakeAll(ctx, 1, ratelimit.PerClient("captcha "+action, from, perMinute)...)
	if wait > 0 {
		err := problem.TooManyRequests(wait, "too_many_attempts", "there have been too many attempts; wait a moment")
		return time.Time{}, err
	}
	seconds, _, _ := strings.Cut(id, "-")
	unix, _ := strconv.ParseInt(seconds, 10, 64) // A malformed time is zero, which has expired.
	expires = time.Unix(unix, 0)
	if time.Now().After(expires) || !c.hasValidSignature(id) {
		return expires, problem.Invalid("captcha", "captcha_expired", "the digits were too old; try these new ones")
	}
	return expires, nil
}

func (c *Captcha) hasValidSignature(id string) bool {
	payload := id[:max(0, strings.LastIndex(id, "-"))]
	return hmac.Equal([]byte(id), []byte(c.sign(payload)))
}

// Job returns the periodic job that deletes the records of expired challenges.
func (c *Captcha) Job() jobs.Job {
	return jobs.Job{Name: "forget captchas", Every: lifetime, Do: c.deleteExpired}
}

// deleteExpired keeps a used challenge for one more lifetime after it expires, so that a control plane with a slow
// clock does not accept it again.
func (c *Captcha) deleteExpired(ctx context.Context) error {
	cutoff := time.Now().Add(-lifetime)
	_, err := c.db.ExecContext(ctx, `DELETE FROM tried_captchas WHERE expires_at < ?`, cutoff.UnixMilli())
	return err
}
