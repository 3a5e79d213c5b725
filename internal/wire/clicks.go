package wire

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/klauspost/compress/s2"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/packed"
	"github.com/edgelink/edgelink/internal/visitor"
)

// A Dimension is a textual attribute of a click, by which statistics are broken down. Dimensions are stored
// by number, so add new ones at the end. A batch records how many dimensions it has, so adding one needs
// no new format version.
type Dimension int

// The dimensions. A value is empty if it is unknown or does not apply.
const (
	Country Dimension = iota
	// A Region or City value is followed by the areas that contain it, separated by tabs; see [SplitGeo].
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

// SplitGeo splits a [Region] or [City] value into its own name and the areas that contain it.
func SplitGeo(value string) (name, within string) {
	name, within, _ = strings.Cut(value, "\t")
	return name, strings.ReplaceAll(within, "\t", ", ")
}

// A ClickBatch holds the clicks in one byte range of one access log.
type ClickBatch struct {
	// LogID is the random id of the access log. Together with an offset, it identifies a click.
	LogID string
	Range
	// Probe is set in a batch with an empty range, and the aggregator records it. When the edge sees its probe
	// recorded, it knows that every batch that it sent earlier has been either counted or lost.
	Probe int64

	Links []ClickedLink
	// Strings is the string table for the values of dimensions. Its first entry is "".
	Strings []string
	Clicks  []Click
}

// A ClickedLink is a link that was clicked, together with the destination that the visitor was sent to.
type ClickedLink struct {
	ID     int64
	Key    link.Key
	Target string
}

// A Click is one redirect that a visitor received.
type Click struct {
	// Offset is where the click's line starts in the access log.
	Offset int64
	// Time is in Unix milliseconds.
	Time int64
	// Visitor is a keyed hash of the address and the user agent.
	Visitor uint64
	Network visitor.Network
	// Link is an index into the batch's Links, and each of Dimensions is an index into its Strings.
	Link       uint16
	Dimensions [NumDimensions]uint16
}

// IsBot reports whether a bot made the click.
func (c *Click) IsBot() bool { return c.Dimensions[Bot] != 0 }

// Value returns the value of a dimension for one of the batch's clicks.
func (b *ClickBatch) Value(c *Click, d Dimension) string { return b.Strings[c.Dimensions[d]] }

// SetEdge attributes all clicks to the named edge, and reports whether that has changed any.
func (b *ClickBatch) SetEdge(name string) (changed bool) {
	if !slices.ContainsFunc(b.Clicks, func(c Click) bool { return b.Value(&c, Edge) != name }) {
		return false
	}
	// The table can be full only in a batch that no edge would build. Its last value is then given up.
	b.Strings = append(b.Strings[:min(len(b.Strings), math.MaxUint16)], name)
	for i := range b.Clicks {
		b.Clicks[i].Dimensions[Edge] = uint16(len(b.Strings) - 1)
	}
	return true
}

const (
	// clicksVersion must be raised for any change of the format except a new dimension. In every version, a batch is
	// an S2 block whose content starts with the version number. All later releases must be able to read it.
	clicksVersion = 1
	// maxClickBytes limits a batch's uncompressed size to NATS's default limit for a message.
	maxClickBytes = 1 << 20
)

// Encode returns the batch's bytes: a version, then the fields in their order,
// compressed as one S2 block. A click's offset and time are stored as differences from the previous click's.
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
	for _, entry := range b.Strings {
		w.Text(entry)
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
		for _, entry := range c.Dimensions {
			w.Len(int(entry))
		}
		last = c
	}
	return s2.Encode(nil, w)
}

// DecodeClicks is the inverse of [ClickBatch.Encode]. Dimensions that an older batch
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
	numDimensions := Dimension(r.Int())
	b.Clicks = make([]Click, r.Len())
	last := new(Click)
	for i := range b.Clicks {
		c := &b.Clicks[i]
		c.Offset = last.Offset + r.Int()
		c.Time = last.Time + r.Int()
		c.Visitor = r.Fixed64()
		c.Network = visitor.Network(r.Int())
		c.Link = uint16(r.Index(len(b.Links)))
		for d := Dimension(0); d < numDimensions && r.Err() == nil; d++ {
			index := r.Index(len(b.Strings))
			if d < NumDimensions {
				c.Dimensions[d] = uint16(index)
			}
		}
		last = c
	}
	if err := r.Finish(); err != nil {
		return nil, fmt.Errorf("read a batch of clicks: %w", err)
	}
	// Batches are deduplicated by their ranges, so a click outside the range would be counted again on each redelivery.
	outOfRange := slices.ContainsFunc(b.Clicks, func(c Click) bool { return c.Offset < b.From || c.Offset >= b.To })
	lacksStrings := len(b.Strings) == 0 && len(b.Clicks) > 0
	if b.LogID == "" || len(b.LogID) > 64 || b.To < b.From || numDimensions < 0 || outOfRange || lacksStrings {
		return nil, fmt.Errorf("a batch of clicks makes no sense: %w", packed.ErrDamaged)
	}
	// Counting such a batch would lose the dimensions that this release does not know.
	if numDimensions > NumDimensions {
		return nil, fmt.Errorf("a batch of clicks has %d labels: %w", numDimensions, packed.ErrNewer)
	}
	return b, nil
}
