package wire

import (
	"fmt"
	"slices"
	"strings"

	"github.com/klauspost/compress/s2"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/packed"
	"github.com/edgelink/edgelink/internal/visitor"
)

// A Dimension is something that is known of a click, as text. Labels are stored by
// their number: add new ones at the end. A batch says how many labels it has, so
// a new one needs no new version.
type Dimension int

// The labels. Each is empty if it is not known or does not apply.
const (
	Country Dimension = iota
	// Region and City go on with the places that they are in, each after a tab.
	Region
	City
	Referrer
	Device
	OS
	Browser
	App
	Channel
	Edge
	// Bot is the kind of bot, and empty for a person.
	Bot
	UserAgent
	NumDimensions
)

// SplitGeo returns the name in a [Region] or a [City], and where that is.
func SplitGeo(label string) (name, within string) {
	name, within, _ = strings.Cut(label, "\t")
	return name, strings.ReplaceAll(within, "\t", ", ")
}

// A ClickBatch is the clicks in a range of one access log.
type ClickBatch struct {
	// LogID is the random id of the log. Together with an offset it names a click.
	LogID string
	Range
	// Probe, in a batch with an empty range, is a number for the aggregator to
	// note. That tells the edge that what it sent before is counted or lost.
	Probe int64

	Links []ClickedLink
	// Strings is the text of the labels. The first is empty.
	Strings []string
	Clicks  []Click
}

// A ClickedLink is a link that answered, and where it sent the visitor.
type ClickedLink struct {
	ID     int64
	Key    link.Key
	Target string
}

// A Click is a redirect that was given.
type Click struct {
	// Offset is where its line starts in the log.
	Offset int64
	// Time is in Unix milliseconds.
	Time int64
	// Visitor is a keyed hash of the address and the user agent.
	Visitor uint64
	Network visitor.Network
	// Link and Labels are places in the batch's Links and Words.
	Link       uint16
	Dimensions [NumDimensions]uint16
}

// IsBot reports whether no person made the click.
func (c *Click) IsBot() bool { return c.Dimensions[Bot] != 0 }

// Value returns a label of one of the batch's clicks.
func (b *ClickBatch) Value(c *Click, l Dimension) string { return b.Strings[c.Dimensions[l]] }

const (
	// clicksVersion goes up with any change but a new label. Every version is an S2 block
	// that begins with its number, and is read by all later releases.
	clicksVersion = 1
	// maxClickBytes is NATS's default limit for a message.
	maxClickBytes = 1 << 20
)

// Encode returns the batch's bytes: a version, then the fields in their order,
// compressed as one S2 block. A click's offset and time are relative to the last.
func (b *ClickBatch) Encode() []byte {
	w := make(packed.Writer, 0, 40*len(b.Clicks)+100*(len(b.Links)+len(b.Strings)))
	w.Int(clicksVersion)
	w.Text(b.LogID)
	w.Int(b.From)
	w.Int(b.To)
	w.Int(b.Probe)
	w.Len(len(b.Links))
	for _, l := range b.Links {
		w.Int(l.ID)
		w.Int(l.Key.Domain)
		w.Text(l.Key.Code)
		w.Text(l.Target)
	}
	w.Len(len(b.Strings))
	for _, word := range b.Strings {
		w.Text(word)
	}
	w.Int(int64(NumDimensions))
	w.Len(len(b.Clicks))
	last := new(Click)
	for i := range b.Clicks {
		c := &b.Clicks[i]
		w.Int(c.Offset - last.Offset)
		w.Int(c.Time - last.Time)
		w.Fixed64(c.Visitor)
		w.Int(int64(c.Network))
		w.Len(int(c.Link))
		for _, word := range c.Dimensions {
			w.Len(int(word))
		}
		last = c
	}
	return s2.Encode(nil, w)
}

// DecodeClicks is the inverse of [ClickBatch.Encode]. Labels that an older batch
// lacks are empty. Any error wraps [packed.ErrNewer] or [packed.ErrDamaged].
func DecodeClicks(data []byte) (*ClickBatch, error) {
	if size, err := s2.DecodedLen(data); err != nil || size > maxClickBytes {
		return nil, fmt.Errorf("a batch of clicks has no valid length: %w", packed.ErrDamaged)
	}
	data, err := s2.Decode(nil, data)
	if err != nil {
		return nil, fmt.Errorf("unpack a batch of clicks: %w: %w", packed.ErrDamaged, err)
	}
	r := packed.NewReader(data)
	switch version := r.Int(); {
	case version > clicksVersion:
		return nil, fmt.Errorf("a batch of clicks has version %d: %w", version, packed.ErrNewer)
	case version < 1:
		return nil, fmt.Errorf("a batch of clicks has no version: %w", packed.ErrDamaged)
	}
	b := &ClickBatch{LogID: strings.Clone(r.Text()), Range: Range{r.Int(), r.Int()}, Probe: r.Int()}
	b.Links = make([]ClickedLink, r.Len())
	for i := range b.Links {
		b.Links[i] = ClickedLink{ID: r.Int(), Key: link.Key{Domain: r.Int(), Code: r.Text()}, Target: r.Text()}
	}
	b.Strings = make([]string, r.Len())
	for i := range b.Strings {
		b.Strings[i] = r.Text()
	}
	labels := Dimension(r.Int())
	b.Clicks = make([]Click, r.Len())
	last := new(Click)
	for i := range b.Clicks {
		c := &b.Clicks[i]
		c.Offset = last.Offset + r.Int()
		c.Time = last.Time + r.Int()
		c.Visitor = r.Fixed64()
		c.Network = visitor.Network(r.Int())
		c.Link = uint16(r.Index(len(b.Links)))
		for l := Dimension(0); l < labels && r.Err() == nil; l++ {
			if word := r.Index(len(b.Strings)); l < NumDimensions {
				c.Dimensions[l] = uint16(word)
			}
		}
		last = c
	}
	if err := r.Finish(); err != nil {
		return nil, fmt.Errorf("read a batch of clicks: %w", err)
	}
	// A click outside the range would count each time that it is sent.
	strays := slices.ContainsFunc(b.Clicks, func(c Click) bool { return c.Offset < b.From || c.Offset >= b.To })
	wordless := len(b.Strings) == 0 && len(b.Clicks) > 0
	if b.LogID == "" || len(b.LogID) > 64 || b.To < b.From || labels < 0 || strays || wordless {
		return nil, fmt.Errorf("a batch of clicks makes no sense: %w", packed.ErrDamaged)
	}
	// To count such a batch would lose the labels that this release does not know.
	if labels > NumDimensions {
		return nil, fmt.Errorf("a batch of clicks has %d labels: %w", labels, packed.ErrNewer)
	}
	return b, nil
}
