// Package codes generates the codes of links whose owners did not choose one.
//
// A strategy only proposes. The write path checks each code against the database
// and asks again if it is in use, so strategies can share a domain with each other
// and with custom codes.
package codes

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"math/bits"
	"strings"
	"sync/atomic"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/bloom"
	"github.com/edgelink/edgelink/internal/backend"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// A Wish is a link in need of a code.
type Wish struct {
	Domain    link.Domain
	Workspace int64
	URL       string
	// Unguessable asks for a random code of at least [unguessableLength] characters,
	// whatever the domain's strategy is.
	Unguessable bool
	// Refused is how many codes for it were in use.
	Refused int
}

// unguessableLength gives 58 bits in the smaller alphabet.
const unguessableLength = 10

// style returns the style of the wish's code. It always has the domain's alphabet.
func (w Wish) style() link.CodeStyle {
	style := w.Domain.Codes
	if w.Unguessable {
		style.Strategy = "random"
		style.Length = max(style.Length, unguessableLength)
	}
	return style
}

// A strategy may need a transaction of its own, and must not be called inside one.
type strategy interface {
	code(ctx context.Context, w Wish, f format) (string, error)
}

// triesPerLength is how often hash and random try before they add a character.
const triesPerLength = 4

// lengths has each strategy's shortest, usual and longest codes.
var lengths = map[string][3]int{
	"sequence":  {4, 6, 10},
	"hash":      {4, 6, 16},
	"random":    {6, 12, 32},
	"snowflake": {11, 11, 16},
}

// Both alphabets are in the order of their bytes, so that codes sort as numbers.
var alphabets = map[string]string{
	"base62":   "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz",
	"readable": "23456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnpqrstuvwxyz",
}

// Settle returns a style with its defaults filled in, or the problem with it.
func Settle(s link.CodeStyle) (link.CodeStyle, error) {
	s.Strategy, s.Alphabet = cmp.Or(
		strings.ToLower(s.Strategy),
		"sequence",
	), cmp.Or(
		strings.ToLower(s.Alphabet),
		"base62",
	)
	length, known := lengths[s.Strategy]
	switch s.Length = cmp.Or(s.Length, length[1]); {
	case !known:
		return s, problem.Invalid("codes", "codes_invalid", "the strategy is sequence, hash, random or snowflake")
	case alphabets[s.Alphabet] == "":
		return s, problem.Invalid("codes", "codes_invalid", "the alphabet is base62 or readable")
	case s.Length < length[0] || s.Length > length[2]:
		return s, problem.Invalid(
			"codes",
			"codes_invalid",
			"%s codes have %d to %d characters",
			s.Strategy,
			length[0],
			length[2],
		)
	}
	return s, nil
}

// A format is what codes look like.
type format struct {
	name     string
	alphabet string
	length   int
}

func formatOf(s link.CodeStyle) format {
	return format{fmt.Sprint(s.Alphabet, "-", s.Length), alphabets[s.Alphabet], s.Length}
}

// write returns the last digits of a number of 128 bits.
func (f format) write(high, low uint64, length int) string {
	base := uint64(len(f.alphabet))
	code := make([]byte, length)
	for i := length - 1; i >= 0; i-- {
		var digit uint64
		low, digit = bits.Div64(high%base, low, base)
		code[i] = f.alphabet[digit]
		high = high / base
	}
	return string(code)
}

// A Generator has all the strategies.
type Generator struct {
	strategies map[string]strategy
	random     *random
	counts     map[string]*tally
}

type tally struct{ generated, collided atomic.Int64 }

// Open returns a generator for a control plane in a region. redis may be nil.
func Open(ctx context.Context, d *db.DB, redis *backend.Redis, region int) (*Generator, error) {
	secret, err := secretOf(ctx, d, "hash")
	hint := bloom.NewHint(d)
	g := &Generator{random: &random{db: d, redis: redis, hint: hint, drawn: map[string][]string{}}}
	g.strategies = map[string]strategy{
		"sequence":  &sequence{db: d, counters: map[string]*counter{}},
		"hash":      hashed{secret: secret, hint: hint},
		"random":    g.random,
		"snowflake": newSnowflake(d, region),
	}
	g.counts = map[string]*tally{}
	for name := range g.strategies {
		g.counts[name] = new(tally)
	}
	return g, err
}

// Next returns a code in the style of the link's domain, or an unguessable one.
func (g *Generator) Next(ctx context.Context, w Wish) (string, error) {
	style := w.style()
	s, known := g.strategies[style.Strategy]
	if !known {
		return "", fmt.Errorf("the strategy %q is that of a later version", style.Strategy)
	}
	counts := g.counts[style.Strategy]
	counts.generated.Add(1)
	if w.Refused > 0 {
		counts.collided.Add(1)
	}
	return s.code(ctx, w, formatOf(style))
}

// A Count is of the codes that a strategy has proposed, and those of them that were in use.
type Count struct{ Generated, Collided int64 }

// Counts returns each strategy's since the start.
func (g *Generator) Counts() map[string]Count {
	all := map[string]Count{}
	for name, counts := range g.counts {
		all[name] = Count{counts.generated.Load(), counts.collided.Load()}
	}
	return all
}

// secretOf returns the secret of a counter, which the first to ask makes.
func secretOf(ctx context.Context, d *db.DB, name string) (secret string, err error) {
	if _, err = d.InsertIgnore(
		ctx,
		`INSERT INTO code_counters (name, secret, next_number) VALUES (?, ?, 0)`,
		name,
		rand.Text(),
	); err == nil {
		err = d.QueryRowContext(ctx, `SELECT secret FROM code_counters WHERE name = ?`, name).Scan(&secret)
	}
	if err != nil {
		return "", fmt.Errorf("start a counter of codes: %w", err)
	}
	return secret, nil
}
