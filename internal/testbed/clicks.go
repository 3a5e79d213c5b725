package testbed

import (
	"context"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/wire"
)

// Phone is the user agent of a person.
const Phone = "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/17.5 Mobile/15E148 Safari/604.1"

// Stats is a report as the API shows it.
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

// A Log makes batches as an edge would, of clicks at any time.
type Log struct {
	batch wire.ClickBatch
	words map[string]uint16
}

// NewLog returns a log with the given id.
func NewLog(id string) *Log {
	l := &Log{batch: wire.ClickBatch{LogID: id}}
	l.Cut()
	return l
}

// Labels is the text of a click's labels.
type Labels = [wire.NumDimensions]string

// Add adds a click, which takes up one byte of the log.
func (l *Log) Add(id int64, key link.Key, at time.Time, visitor uint64, labels *Labels) {
	b := &l.batch
	if n := len(b.Links); n == 0 || b.Links[n-1].ID != id {
		b.Links = append(b.Links, wire.ClickedLink{ID: id, Key: key, Target: "https://example.com/"})
	}
	c := wire.Click{Offset: b.To, Time: at.UnixMilli(), Visitor: mix(visitor), Link: uint16(len(b.Links) - 1)}
	for i, text := range labels {
		word, ok := l.words[text]
		if !ok {
			word = uint16(len(b.Strings))
			l.words[text] = word
			b.Strings = append(b.Strings, text)
		}
		c.Dimensions[i] = word
	}
	b.To, b.Clicks = b.To+1, append(b.Clicks, c)
}

// Full reports whether the batch is as large as an edge's get.
func (l *Log) Full() bool { return len(l.batch.Clicks) >= 8000 }

// Cut returns the clicks since the last cut.
func (l *Log) Cut() *wire.ClickBatch {
	b := l.batch
	l.batch = wire.ClickBatch{LogID: b.LogID, Range: wire.Range{From: b.To, To: b.To}, Strings: []string{""}}
	l.words = map[string]uint16{"": 0}
	return &b
}

// mix turns a visitor's number into what a hash of them would be.
func mix(n uint64) uint64 { return rand.NewPCG(n, 0).Uint64() }
