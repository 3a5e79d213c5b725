package rollup

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/edgelink/edgelink/internal/wire"
)

// A Dimension is a way to break clicks down. Dimensions are stored by their
// number: add new ones at the end. The clicks of tallies that were stored before
// then have no value in it.
type Dimension uint8

// The dimensions.
const (
	// link is in the tallies of many links, and has their ids.
	link Dimension = iota
	// BotKind breaks down the bots, and all others the people.
	BotKind
	Country
	Region
	City
	Referrer
	Device
	OS
	Browser
	App
	Channel
	Edge
	// Target is where the visitor was sent.
	Target
)

// Breakdowns is the dimensions that each click has a value in.
var Breakdowns = [...]Dimension{Country, Region, City, Referrer, Device, OS, Browser, App, Channel, Edge, Target}

const unknown = "Unknown"

// dimensions has each one's name, its label, and what an empty label is called.
var dimensions = [...]struct {
	name  string
	label wire.Dimension
	blank string
}{
	BotKind:  {"bot", wire.Bot, unknown},
	Country:  {"country", wire.Country, unknown},
	Region:   {"region", wire.Region, unknown},
	City:     {"city", wire.City, unknown},
	Referrer: {"referrer", wire.Referrer, "direct"},
	Device:   {"device", wire.Device, unknown},
	OS:       {"os", wire.OS, unknown},
	Browser:  {"browser", wire.Browser, unknown},
	App:      {"app", wire.App, "none"},
	Channel:  {"channel", wire.Channel, "none"},
	Edge:     {"edge", wire.Edge, unknown},
	Target:   {name: "target", blank: unknown},
}

func (d Dimension) String() string { return dimensions[d].name }

const (
	// MaxValues is how many values of a dimension a stored tally keeps apart.
	MaxValues = 250
	// Other is the value that stands for all the rest.
	Other = "other"
)

// A Share is one value of a dimension.
type Share struct {
	Value  string `json:"value"`
	Within string `json:"within,omitempty" doc:"The places that a region or a city is in."`
	Count  int64  `json:"clicks"`
}

// breakdowns returns one entry for each value, by dimension.
func (t *Tally) breakdowns() (by [len(dimensions)][]entry) {
	t.compact()
	var sizes [len(by)]int
	for _, e := range t.entries {
		sizes[t.book.terms[e.term].dimension]++
	}
	room := make([]entry, len(t.entries))
	for d, size := range sizes {
		by[d] = room[:0:size]
		room = room[size:]
	}
	for _, e := range t.entries {
		d := t.book.terms[e.term].dimension
		by[d] = append(by[d], e)
	}
	return by
}

// top returns the n most frequent values of a breakdown, which it reorders, and
// after them the rest as [Other]. It also returns the highest weight in that rest.
// A value's weight is its count, less its wear in the book.
func (b *Book) top(d Dimension, entries []entry, n int) (_ []entry, cut int64) {
	rest := entry{term: b.number(d, Other)}
	if i := slices.IndexFunc(entries, func(e entry) bool { return e.term == rest.term }); i >= 0 {
		rest = entries[i]
		entries = slices.Delete(entries, i, i+1)
	}
	weight := func(e entry) int64 { return e.n - b.wear[e.term] }
	slices.SortFunc(entries, func(x, y entry) int {
		if order := cmp.Or(cmp.Compare(weight(y), weight(x)), cmp.Compare(y.n, x.n)); order != 0 {
			return order
		}
		return cmp.Compare(b.terms[x.term].value, b.terms[y.term].value)
	})
	n = min(n, len(entries))
	for _, e := range entries[n:] {
		rest.n = rest.n + e.n
		cut = max(cut, weight(e))
	}
	entries = entries[:n]
	if rest.n > 0 {
		entries = append(entries, rest)
	}
	return entries, cut
}

// scale makes the breakdowns those of a part of the whole. It rounds the running
// sum, not each count, so that the counts add up to the part.
func (t *Tally) scale(part, whole Count) {
	by := t.breakdowns()
	t.entries = nil
	t.worn = nil
	t.compacted = 0
	for d, entries := range by {
		over := part.Clicks
		under := whole.Clicks
		if Dimension(d) == BotKind {
			over = part.Bots
			under = whole.Bots
		}
		var sum, given int64
		entries, _ = t.book.top(Dimension(d), entries, len(entries))
		for _, e := range entries {
			sum += e.n
			if due := int64(math.Round(float64(sum) / float64(under) * float64(over))); due > given {
				t.entries = append(t.entries, entry{e.term, due - given})
				given = due
			}
		}
	}
}

// Shares returns the most frequent values of a dimension, as users read them.
func (t *Tally) Shares(d Dimension, limit int) []Share {
	shares := []Share{}
	entries, _ := t.book.top(d, t.breakdowns()[d], limit)
	for _, e := range entries {
		name, within := wire.SplitGeo(t.book.terms[e.term].value)
		shares = append(shares, Share{Value: cmp.Or(name, dimensions[d].blank), Within: within, Count: e.n})
	}
	return shares
}

// Forget drops a breakdown.
func (t *Tally) Forget(d Dimension) {
	t.compact()
	t.entries = slices.DeleteFunc(t.entries, func(e entry) bool { return t.book.terms[e.term].dimension == d })
	t.compacted = len(t.entries)
}

// Credit notes clicks, which are in the tally, as those of a link.
func (t *Tally) Credit(id, clicks int64) {
	if clicks > 0 {
		t.entries = append(t.entries, entry{t.book.number(link, strconv.FormatInt(id, 10)), clicks})
	}
}

// Leaders returns the links that folding has left, the most credited first.
func (t *Tally) Leaders() (ids []int64) {
	for _, s := range t.Shares(link, math.MaxInt) {
		if id, err := strconv.ParseInt(s.Value, 10, 64); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}
