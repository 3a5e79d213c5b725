// Package missedcodes finds the unknown codes that people ask for most, and reports them to the control planes, so
// that a domain's owner learns which links are broken.
package missedcodes

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/edgelink/edgelink/edge/internal/bus"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/retrylog"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	// maxTracked bounds the codes that are counted for one domain between two reports.
	maxTracked  = 200
	reportEvery = 3 * time.Second
)

// A Counter counts each domain's missed codes. It is safe for concurrent use, and its zero value is ready.
type Counter struct {
	mu       sync.Mutex
	byDomain map[int64]summary
}

// A summary is a Misra-Gries summary of the heavy hitters in a stream of codes. It keeps every code that makes up more
// than one in [maxTracked] of the stream. Its counts are never too high, and are exact until it has been full.
type summary map[string]int64

// add takes constant time on average, because each decrement undoes an earlier increment.
func (s summary) add(code string) {
	if _, tracked := s[code]; tracked || len(s) < maxTracked {
		s[strings.Clone(code)]++ // The code is part of a request's path, which may be much longer.
		return
	}
	for other := range s {
		s[other]--
		if s[other] == 0 {
			delete(s, other)
		}
	}
}

// Count counts one request for a code that no link has.
func (c *Counter) Count(key link.Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byDomain == nil {
		c.byDomain = map[int64]summary{}
	}
	if c.byDomain[key.Domain] == nil {
		c.byDomain[key.Domain] = summary{}
	}
	c.byDomain[key.Domain].add(key.Code)
}

// Take returns the codes that have been counted, the most missed first, and starts again from nothing.
func (c *Counter) Take() (codes []wire.MissedCode) {
	c.mu.Lock()
	byDomain := c.byDomain
	c.byDomain = nil
	c.mu.Unlock()
	for domain, counts := range byDomain {
		for code, misses := range counts {
			codes = append(codes, wire.MissedCode{Domain: domain, Code: code, Misses: misses})
		}
	}
	slices.SortFunc(codes, func(a, b wire.MissedCode) int { return cmp.Compare(b.Misses, a.Misses) })
	return codes[:min(len(codes), wire.MaxMissedCodes)]
}

// Run reports the counts until ctx ends. Those that cannot be sent are dropped: a broken link is soon missed again.
func (c *Counter) Run(ctx context.Context, b bus.Bus, log *slog.Logger) {
	failures := retrylog.New(log, "report missed codes")
	loop.Every(ctx, reportEvery, func(ctx context.Context) {
		if codes := c.Take(); len(codes) > 0 && b.IsConnected() {
			err := b.Publish(wire.MissedCodesSubject, plainjson.Encode(wire.MissedCodes{Codes: codes}))
			failures.Record(ctx, err)
		}
	})
}
