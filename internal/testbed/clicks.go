package testbed

import (
	"context"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/wire"
)

// Phone is the user agent of Safari on an iPhone. Its visits count as clicks, not as bots.
const Phone = "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) " +
	"Version/17.5 Mobile/15E148 Safari/604.1"

// Stats is a statistics report as the API shows it.
type Stats struct {
	From, To               time.Time
	Interval               string
	Clicks, Visitors, Bots int64
	Series                 []struct {
		Time         string
		Clicks, Bots int64
	}
	Breakdowns map[string][]struct {
		Value, Within string
		Clicks        int64
	}
	BotKinds                       map[string]int64 `json:"bot_kinds"`
	Estimated, Recounting, Partial bool
}

// By returns a breakdown as clicks by value.
func (s Stats) By(dimension string) map[string]int64 {
	by := map[string]int64{}
	for _, share := range s.Breakdowns[dimension] {
		by[share.Value] += share.Clicks
	}
	return by
}

// Stats reads a report, from a path such as "/links/7/stats?last=7d".
func (a API) Stats(ctx context.Context, path string) (s Stats, err error) {
	err = a.Call(ctx, http.MethodGet, "/api/v1"+path, nil, &s)
	return s, err
}

// A Log imitates an edge's click log: it builds click batches, with times that the caller chooses.
type Log struct {
	batch       wire.ClickBatch
	stringIndex map[string]uint16
}

// NewLog returns a log with the given id.
func NewLog(id string) *Log {
	l := &Log{batch: wire.ClickBatch{LogID: id}}
	l.Cut()
	return l
}

// Labels holds a click's value for each dimension.
type Labels = [wire.NumDimensions]string

// Add adds a click, which takes up one byte of the log.
func (l *Log) Add(id int64, key link.Key, at time.Time, visitor uint64, labels *Labels) {
	b := &l.batch
	if n := len(b.Links); n == 0 || b.Links[n-1].ID != id || b.Links[n-1].Key != key {
		b.Links = append(b.Links, wire.ClickedLink{ID: id, Key: key, Target: "https://example.com/"})
	}
	c := wire.Click{Offset: b.To, Time: at.UnixMilli(), Visitor: visitorHash(visitor), Link: uint16(len(b.Links) - 1)}
	for i, text := range labels {
		index, ok := l.stringIndex[text]
		if !ok {
			index = uint16(len(b.Strings))
			l.stringIndex[text] = index
			b.Strings = append(b.Strings, text)
		}
		c.Dimensions[i] = index
	}
	b.Clicks = append(b.Clicks, c)
	b.To++
}

// Full reports whether the batch is as large as the largest batch that an edge sends.
func (l *Log) Full() bool { return len(l.batch.Clicks) >= 8000 }

// Cut returns the batch of the clicks added since the last call, and starts the next batch.
func (l *Log) Cut() *wire.ClickBatch {
	b := l.batch
	l.batch = wire.ClickBatch{LogID: b.LogID, Range: wire.Range{From: b.To, To: b.To}, Strings: []string{""}}
	l.stringIndex = map[string]uint16{"": 0}
	return &b
}

// visitorHash turns a visitor's number into a uniformly distributed value, like a real visitor hash.
func visitorHash(n uint64) uint64 { return rand.NewPCG(n, 0).Uint64() }
