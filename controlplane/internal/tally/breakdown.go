package tally

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/edgelink/edgelink/internal/packed"
	"github.com/edgelink/edgelink/internal/wire"
)

// A Dimension is a way to break clicks down. Dimensions are stored by their
// number: add new ones at the end.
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
)

// Breakdowns is the dimensions that each click has a value in.
var Breakdowns = [...]Dimension{Country, Region, City, Referrer, Device, OS, Browser, App, Channel, Edge}

const unknown = "Unknown"

// dimensions has each one's name, its label, and what an empty label is called.
var dimensions = [...]struct {
	name  string
	label wire.Label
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

// A breakdown is counts by value. It is nil while it has none.
type breakdown map[string]int64

func (b *breakdown) add(value string, n int64) {
	if *b == nil {
		*b = breakdown{}
	}
	(*b)[value] += n
}

// top returns the n most frequent values, and after them the rest as [Other].
func (b breakdown) top(n int) []Share {
	shares, rest := make([]Share, 0, len(b)), b[Other]
	for value, count := range b {
		if value != Other {
			shares = append(shares, Share{Value: value, Count: count})
		}
	}
	slices.SortFunc(shares, func(a, b Share) int {
		if a.Count != b.Count {
			return cmp.Compare(b.Count, a.Count)
		}
		return cmp.Compare(a.Value, b.Value)
	})
	n = min(n, len(shares))
	for _, s := range shares[n:] {
		rest += s.Count
	}
	if shares = shares[:n]; rest > 0 {
		shares = append(shares, Share{Value: Other, Count: rest})
	}
	return shares
}

// encode writes the breakdown, with its rarest values folded if it has too many.
func (b breakdown) encode(w *packed.Writer) {
	if len(b) <= MaxValues {
		w.Len(len(b))
		for value, n := range b {
			w.Text(value)
			w.Int(n)
		}
		return
	}
	kept := b.top(MaxValues)
	w.Len(len(kept))
	for _, s := range kept {
		w.Text(s.Value)
		w.Int(s.Count)
	}
}

func (b *breakdown) absorb(r *packed.Reader) {
	for range r.Len() {
		b.add(r.Text(), r.Int())
	}
}

// scaled returns the breakdown of a part of the whole. It rounds the running sum,
// not each count, so that the counts add up to the part.
func (b breakdown) scaled(part, whole int64) (smaller breakdown) {
	var sum, given int64
	for _, s := range b.top(len(b)) {
		sum += s.Count
		if due := int64(math.Round(float64(sum) / float64(whole) * float64(part))); due > given {
			smaller.add(s.Value, due-given)
			given = due
		}
	}
	return smaller
}

// Shares returns the most frequent values of a dimension, as users read them.
func (t *Tally) Shares(d Dimension, limit int) []Share {
	shares := t.by[d].top(limit)
	for i, s := range shares {
		name, within := wire.SplitPlace(s.Value)
		shares[i].Value, shares[i].Within = cmp.Or(name, dimensions[d].blank), within
	}
	return shares
}

// Credit notes clicks, which are in the tally, as those of a link.
func (t *Tally) Credit(id, clicks int64) {
	if clicks > 0 {
		t.by[link].add(strconv.FormatInt(id, 10), clicks)
	}
}

// Leaders returns the links that are credited most, as far as folding has left them.
func (t *Tally) Leaders(limit int) (ids []int64) {
	for _, s := range t.by[link].top(limit) {
		if id, err := strconv.ParseInt(s.Value, 10, 64); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}
