// Package captcha sets people a few digits to read or to hear. A challenge is only a
// signed id, so any control plane can draw and check it. It is stored once it is tried.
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
	life   = 10 * time.Minute
	length = 6
	// In a minute, from one address.
	maxDrawings, maxTries = 30, 20
)

// Captcha is the challenges of an installation.
type Captcha struct {
	db      *db.DB
	limiter *ratelimit.Limiter
	key     []byte
}

// Open returns the captcha, whose challenges come from the installation's secret.
func Open(ctx context.Context, d *db.DB, limiter *ratelimit.Limiter) (*Captcha, error) {
	settings, err := origin.ReadSettings(ctx, d)
	return &Captcha{db: d, limiter: limiter, key: []byte("captcha " + settings.PassKey)}, err
}

// New returns the id of a challenge.
func (c *Captcha) New() string {
	return c.signed(strconv.FormatInt(time.Now().Add(life).Unix(), 10) + "-" + rand.Text())
}

func (c *Captcha) signed(text string) string {
	return text + "-" + hex.EncodeToString(c.sum("id " + text)[:8])
}

func (c *Captcha) sum(text string) []byte {
	mac := hmac.New(sha256.New, c.key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

// digits returns those of a challenge, each as a number from 0 to 9.
func (c *Captcha) digits(id string) []byte {
	digits := c.sum("digits " + id)[:length]
	for i := range digits {
		digits[i] %= 10
	}
	return digits
}

// Solution returns what a person would type.
func (c *Captcha) Solution(id string) (text string) {
	for _, digit := range c.digits(id) {
		text += strconv.Itoa(int(digit))
	}
	return text
}

// Picture returns a challenge as a PNG.
func (c *Captcha) Picture(ctx context.Context, from visitor.Client, id string) (io.WriterTo, error) {
	if _, err := c.admit(ctx, "drawings", maxDrawings, from, id); err != nil {
		return nil, err
	}
	return captcha.NewImage(id, c.digits(id), captcha.StdWidth, captcha.StdHeight), nil
}

// Sound returns a challenge as a WAV, in the language "en" or "zh".
func (c *Captcha) Sound(ctx context.Context, from visitor.Client, id, language string) (io.WriterTo, error) {
	if _, err := c.admit(ctx, "drawings", maxDrawings, from, id); err != nil {
		return nil, err
	}
	return captcha.NewAudio(id, c.digits(id), language), nil
}

// Check uses a challenge up, whether the answer is right or not.
func (c *Captcha) Check(ctx context.Context, from visitor.Client, id, answer string) error {
	expires, err := c.admit(ctx, "tries", maxTries, from, id)
	if err != nil {
		return err
	}
	first, err := c.db.InsertIgnore(
		ctx,
		`INSERT INTO tried_captchas (id, expires_at) VALUES (?, ?)`,
		id,
		expires.UnixMilli(),
	)
	if err != nil {
		return fmt.Errorf("use up a captcha: %w", err)
	}
	if !first || strings.Join(strings.Fields(width.Fold.String(answer)), "") != c.Solution(id) {
		return problem.Invalid("captcha", "captcha_wrong", "those were not the digits; try these new ones")
	}
	return nil
}

func (c *Captcha) admit(
	ctx context.Context,
	what string,
	perMinute int,
	from visitor.Client,
	id string,
) (expires time.Time, _ error) {
	if _, wait := c.limiter.TakeAll(ctx, 1, ratelimit.PerClient("captcha "+what, from, perMinute)...); wait > 0 {
		return expires, problem.TooManyRequests(
			wait,
			"too_many_attempts",
			"there have been too many attempts; wait a moment",
		)
	}
	seconds, _, _ := strings.Cut(id, "-")
	unix, _ := strconv.ParseInt(seconds, 10, 64) // or else it has expired
	if expires = time.Unix(
		unix,
		0,
	); time.Now().After(expires) ||
		!hmac.Equal([]byte(id), []byte(c.signed(id[:max(0, strings.LastIndex(id, "-"))]))) {
		return expires, problem.Invalid("captcha", "captcha_expired", "the digits were too old; try these new ones")
	}
	return expires, nil
}

// Job forgets the challenges that no control plane's clock would take any more.
func (c *Captcha) Job() jobs.Job {
	return jobs.Job{Name: "forget captchas", Every: life, Do: func(ctx context.Context) error {
		_, err := c.db.ExecContext(
			ctx,
			`DELETE FROM tried_captchas WHERE expires_at < ?`,
			time.Now().Add(-life).UnixMilli(),
		)
		return err
	}}
}
