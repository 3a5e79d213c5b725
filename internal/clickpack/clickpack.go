// Package clickpack turns visits into batches of clicks: at an edge, and in a control plane
// for those that a CDN has answered. It is where a visitor's address ends.
package clickpack

import (
	"net/netip"
	"strings"
	"unicode"

	"github.com/minio/highwayhash"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/visitor"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	// A batch with this many clicks or bytes of text is full. That keeps it below
	// NATS's 1 MiB, and the places of its words within 16 bits.
	maxClicks    = 8000
	maxTextBytes = 500 << 10

	maxLabelBytes      = 100
	maxAgentLabelBytes = 512
	// A text of more than maxKeyBytes is not remembered, but read each time.
	maxKeyBytes = 512
	// maxAgents bounds the user agents whose reading is remembered.
	maxAgents = 4096
)

// A Visit is a redirect that was given. Its texts are as the log has them.
type Visit struct {
	// Offset is its place in the log, and Time in Unix milliseconds.
	Offset, Time int64
	// Client and Claimed are as in [visitor.Client]. A claimed address only tells visitors apart.
	Client, Claimed netip.Addr
	// Link is a [link.Record.LogName].
	Link, Target, Method, Query, Referrer, UserAgent, Purpose []byte
	// Geo is the place of the address, and the rest what a trusted proxy has said.
	Geo                   *visitor.Geo
	Country, Region, City []byte
}

// A Packer fills one batch at a time.
//
// Most of a visit is the same as in others, so each distinct text is read once
// for a batch and then found by its bytes.
type Packer struct {
	// Batch is only valid until the next [Packer.Reset].
	Batch wire.ClickBatch

	edge string
	text func([]byte) string
	key  []byte
	bots *visitor.BotDetector

	textBytes int
	words     map[string]uint16
	links     map[string]uint16
	referrers map[string]uint16
	channels  map[string]uint16
	places    map[sighting][3]uint16
	// agents outlives a batch, and batches says which one this is.
	agents  map[string]*userAgent
	batches int
	scratch []byte
}

// A userAgent is what one tells, and its labels in one batch.
type userAgent struct {
	visitor.UserAgentInfo
	text, bot string
	batch     int
	labels    [wire.NumDimensions]uint16
}

// New returns a packer for an edge, whose log's fields text makes valid UTF-8 of.
func New(edge string, text func([]byte) string) *Packer {
	return &Packer{
		edge:      edge,
		text:      text,
		words:     map[string]uint16{},
		links:     map[string]uint16{},
		referrers: map[string]uint16{},
		channels:  map[string]uint16{},
		places:    map[sighting][3]uint16{},
		agents:    map[string]*userAgent{},
	}
}

// Reset starts an empty batch, whose visitors are hashed with the key.
func (p *Packer) Reset(key []byte, bots *visitor.BotDetector) {
	if bots != p.bots {
		clear(p.agents)
	}
	p.key = key
	p.bots = bots
	p.textBytes = 0
	p.batches++
	p.Batch = wire.ClickBatch{Links: p.Batch.Links[:0], Strings: p.Batch.Strings[:0], Clicks: p.Batch.Clicks[:0]}
	for _, m := range []map[string]uint16{p.words, p.links, p.referrers, p.channels} {
		clear(m)
	}
	clear(p.places)
	p.word("")
}

// Full reports whether the batch takes no more.
func (p *Packer) Full() bool { return len(p.Batch.Clicks) >= maxClicks || p.textBytes >= maxTextBytes }

// Add takes in a visit, unless its link's name cannot be read.
func (p *Packer) Add(v *Visit) bool {
	clicked, ok := p.link(v.Link, v.Target)
	if !ok {
		return false
	}
	apparent := visitor.Client{Address: v.Client, Claimed: v.Claimed}.ApparentAddress()
	c := wire.Click{
		Offset: v.Offset, Time: v.Time, Link: clicked,
		Visitor: p.hash(apparent, v.UserAgent), Network: visitor.Mask(v.Client), Dimensions: p.userAgent(v.UserAgent),
	}
	if kind := p.bots.ClassifyRequest(v.Client, string(v.Method), string(v.Purpose)); kind != "" {
		c.Dimensions[wire.Bot] = p.word(kind)
	}
	place := p.place(v)
	c.Dimensions[wire.Country] = place[0]
	c.Dimensions[wire.Region] = place[1]
	c.Dimensions[wire.City] = place[2]
	c.Dimensions[wire.Referrer] = p.derive(p.referrers, v.Referrer, visitor.ReferrerHost)
	c.Dimensions[wire.Channel] = p.derive(p.channels, v.Query, visitor.Channel)
	p.Batch.Clicks = append(p.Batch.Clicks, c)
	return true
}

func (p *Packer) hash(client netip.Addr, agent []byte) uint64 {
	addr := client.As16()
	p.scratch = append(append(p.scratch[:0], addr[:]...), agent...)
	return highwayhash.Sum64(p.scratch, p.key)
}

func (p *Packer) word(text string) uint16 {
	i, ok := p.words[text]
	if !ok {
		i = uint16(len(p.Batch.Strings))
		p.words[text], p.Batch.Strings = i, append(p.Batch.Strings, text)
		p.textBytes += len(text) + 16 // so that short words, too, fill a batch
	}
	return i
}

func (p *Packer) link(name, target []byte) (uint16, bool) {
	p.scratch = append(append(append(p.scratch[:0], name...), '\t'), target...)
	i, ok := p.links[string(p.scratch)]
	if ok {
		return i, true
	}
	id, key, ok := link.ParseLogName(p.text(name))
	if ok {
		i = uint16(len(p.Batch.Links))
		p.links[string(p.scratch)] = i
		p.Batch.Links = append(p.Batch.Links, wire.ClickedLink{ID: id, Key: key, Target: p.text(target)})
		p.textBytes += len(p.scratch)
	}
	return i, ok
}

// derive returns the label that read makes of a field.
func (p *Packer) derive(known map[string]uint16, field []byte, read func(string) string) uint16 {
	if len(field) == 0 {
		return 0
	}
	i, ok := known[string(field)]
	if !ok {
		i = p.word(tidy(read(p.text(field)), maxLabelBytes))
		if len(field) <= maxKeyBytes {
			known[string(field)] = i
		}
	}
	return i
}

// userAgent returns the labels that one decides.
func (p *Packer) userAgent(field []byte) [wire.NumDimensions]uint16 {
	start := field[:min(len(field), visitor.MaxUserAgentBytes)]
	a := p.agents[string(start)]
	if a == nil {
		if len(p.agents) == maxAgents {
			clear(p.agents)
		}
		text := tidy(p.text(field), visitor.MaxUserAgentBytes)
		a = &userAgent{
			UserAgentInfo: visitor.ParseUserAgent(text),
			bot:           p.bots.ClassifyUserAgent(text),
			text:          tidy(text, maxAgentLabelBytes),
		}
		p.agents[string(start)] = a
	}
	if a.batch != p.batches {
		a.batch, a.labels = p.batches, [wire.NumDimensions]uint16{
			wire.Device: p.word(
				a.Device,
			),
			wire.OS:        p.word(a.OS),
			wire.Browser:   p.word(a.Browser),
			wire.App:       p.word(a.App),
			wire.Bot:       p.word(a.bot),
			wire.UserAgent: p.word(a.text),
			wire.Edge:      p.word(p.edge),
		}
	}
	return a.labels
}

// A sighting is the place that was found, and what a trusted proxy has said.
type sighting struct {
	found *visitor.Geo
	told  string
}

// place returns the labels for country, region and city.
func (p *Packer) place(v *Visit) (labels [3]uint16) {
	s := sighting{found: v.Geo}
	country := v.Country
	region := v.Region
	city := v.City
	if len(country)+len(region)+len(city) > 0 {
		s.told = string(country) + "\t" + string(region) + "\t" + string(city)
	}
	labels, ok := p.places[s]
	if ok {
		return labels
	}
	place := s.found.Override(visitor.Geo{Country: string(country), Region: p.text(region), City: p.text(city)})
	within := ""
	for i, name := range []string{place.Country, place.Region, place.City} {
		if name = tidy(name, maxLabelBytes); name != "" {
			within = strings.TrimSuffix(name+"\t"+within, "\t")
			labels[i] = p.word(within)
		}
	}
	if len(s.told) <= maxKeyBytes {
		p.places[s] = labels
	}
	return labels
}

// tidy makes a visitor's text one short line of valid UTF-8.
func tidy(text string, maxBytes int) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
	return strings.ToValidUTF8(text[:min(len(text), maxBytes)], "")
}
