// Package codes generates the codes of links whose owners did not choose one.
//
// A strategy only proposes a code. The write path checks each code against the database
// and asks again if it is in use, so strategies can share a domain with each other
// and with custom codes.
package codes

import (
	"context"
	"crypto/rand"
	"fmt"
	"math/bits"
	"sync/atomic"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/bloom"
	"github.com/edgelink/edgelink/internal/backend"
	"github.com/edgelink/edgelink/internal/link"
)

// A Request describes a link that needs a code.
type Request struct {
	Domain    link.Domain
	Workspace int64
	URL       string
	// Unguessable asks for a random code of at least 58 bits, whatever the domain's strategy is.
	Unguessable bool
	// Collisions is how many codes that were proposed for this link were already in use.
	Collisions int
}

// style returns the style of the requested code. It always has the domain's alphabet.
func (req Request) style() link.CodeStyle {
	style := req.Domain.Codes
	if req.Unguessable {
		style.Strategy = "random"
		style.Length = max(style.Length, lengthIn(style.Alphabet, unguessableLength))
	}
	return style
}

// A strategy proposes codes. It may need a transaction of its own, so it must not be called inside one.
type strategy interface {
	code(ctx context.Context, req Request, f format) (string, error)
}

// triesPerLength is how often hash and random try before they add a character.
const triesPerLength = 4

// A format is the alphabet and the length of codes. Its name is the key of its counter and its pool.
type format struct {
	name     string
	alphabet string
	length   int
}

func formatOf(s link.CodeStyle) format {
	return format{fmt.Sprint(s.Alphabet, "-", s.Length), alphabets[s.Alphabet], s.Length}
}

// encode returns the last length digits of a 128-bit number, written in the format's alphabet.
func (f format) encode(high, low uint64, length int) string {
	base := uint64(len(f.alphabet))
	code := make([]byte, length)
	for i := length - 1; i >= 0; i-- {
		var digit uint64
		low, digit = bits.Div64(high%base, low, base)
		code[i] = f.alphabet[digit]
		high /= base
	}
	return string(code)
}

// A Generator proposes codes with the strategy that each domain has chosen.
type Generator struct {
	strategies map[string]strategy
	random     *random
	counts     map[string]*atomicCount
}

type atomicCount struct{ generated, collided atomic.Int64 }

// Open returns a generator for a control plane in a region. The redis argument may be nil.
func Open(ctx context.Context, d *db.DB, redis *backend.Redis, region int) (*Generator, error) {
	secret, err := ensureSecret(ctx, d, "hash")
	if err != nil {
		return nil, err
	}
	hint := bloom.NewHint(d)
	g := &Generator{random: &random{db: d, redis: redis, hint: hint, drawn: map[string][]string{}}}
	g.strategies = map[string]strategy{
		"sequence":  &sequence{db: d, counters: map[string]*counter{}},
		"hash":      hashed{secret: secret, hint: hint},
		"random":    g.random,
		"snowflake": newSnowflake(d, region),
	}
	g.counts = map[string]*atomicCount{}
	for name := range g.strategies {
		g.counts[name] = new(atomicCount)
	}
	return g, nil
}

// Next returns a code in the style of the link's domain, or an unguessable one.
func (g *Generator) Next(ctx context.Context, req Request) (string, error) {
	style := req.style()
	s, known := g.strategies[style.Strategy]
	if !known {
		return "", fmt.Errorf("the strategy %q is that of a later version", style.Strategy)
	}
	counts := g.counts[style.Strategy]
	counts.generated.Add(1)
	if req.Collisions > 0 {
		counts.collided.Add(1)
	}
	return s.code(ctx, req, formatOf(style))
}

// A Count is how many codes a strategy has proposed, and how many of them were already in use.
type Count struct{ Generated, Collided int64 }

// Counts returns each strategy's counts since the generator was opened.
func (g *Generator) Counts() map[string]Count {
	all := map[string]Count{}
	for name, counts := range g.counts {
		all[name] = Count{counts.generated.Load(), counts.collided.Load()}
	}
	return all
}

// ensureSecret returns the secret of a counter. The first caller creates the counter, with a random secret.
func ensureSecret(ctx context.Context, d *db.DB, name string) (secret string, err error) {
	const create = `INSERT INTO code_counters (name, secret, next_number) VALUES (?, ?, 0)`
	if _, err := d.InsertIgnore(ctx, create, name, rand.Text()); err != nil {
		return "", fmt.Errorf("start a counter of codes: %w", err)
	}
	err = d.QueryRowContext(ctx, `SELECT secret FROM code_counters WHERE name = ?`, name).Scan(&secret)
	if err != nil {
		return "", fmt.Errorf("start a counter of codes: %w", err)
	}
	return secret, nil
}
