// Package clickpack turns visits into batches of clicks. Edges use it for their access logs, and control planes
// for the logs of CDNs. A visitor's full address goes no further: a click has only a keyed hash and a masked network.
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
	// A batch is full at this many clicks or bytes of text. That keeps it below NATS's limit of 1 MiB,
	// and keeps the indexes of its string table within 16 bits.
	maxClicks    = 8000
	maxTextBytes = 500 << 10

	maxValueBytes      = 100
	maxAgentValueBytes = 512
	// A field longer than maxKeyBytes is not cached, but parsed each time.
	maxKeyBytes = 512
	// maxAgents limits the cache of parsed user agents.
	maxAgents = 4096
)

// A Visit is one redirect in a log. Its text fields are raw, with the log's own escaping.
type Visit struct {
	// Offset is the visit's offset in the log, and Time is in Unix milliseconds.
	Offset, Time int64
	// Client and Claimed are as in [visitor.Client]. A claimed address only tells visitors apart.
	Client, Claimed netip.Addr
	// Link is a [link.Record.LogName].
	Link, Target, Method, Query, Referrer, UserAgent, Purpose []byte
	// Geo is the location of the client's address. Country, Region and City come from a trusted proxy, and override it.
	Geo                   *visitor.Geo
	Country, Region, City []byte
}

// A Packer fills one batch at a time.
//
// Visits repeat most of their fields, so the packer interns them: it parses each distinct field once
// per batch, and afterwards looks it up by its raw bytes.
type Packer struct {
	// Batch is only valid until the next [Packer.Reset].
	Batch wire.ClickBatch

	edge   string
	decode func([]byte) string
	key    []byte
	bots   *visitor.BotDetector

	// textBytes estimates the size of the batch's text.
	textBytes int
	// These maps are cleared for each batch. links holds indexes into Batch.Links, and the others into Batch.Strings.
	stringIndexes map[string]uint16
	links         map[string]uint16
	referrers     map[string]uint16
	channels      map[string]uint16
	geos          map[geoKey][3]uint16
	// agents is kept across batches. batchNumber tells which batch an entry's indexes are for.
	agents      map[string]*userAgent
	batchNumber int
	scratch     []byte
}

// A userAgent is a parsed user agent, with its string indexes in the batch that last used it.
type userAgent struct {
	visitor.UserAgentInfo
	text, bot string
	batch     int
	indexes   [wire.NumDimensions]uint16
}

// New returns a packer for the named edge. The function decode turns a raw field of the log into valid UTF-8.
func New(edge string, decode func([]byte) string) *Packer {
	return &Packer{
		edge:          edge,
		decode:        decode,
		stringIndexes: map[string]uint16{},
		links:         map[string]uint16{},
		referrers:     map[string]uint16{},
		channels:      map[string]uint16{},
		geos:          map[geoKey][3]uint16{},
		agents:        map[string]*userAgent{},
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
	p.batchNumber++
	p.Batch = wire.ClickBatch{Links: p.Batch.Links[:0], Strings: p.Batch.Strings[:0], Clicks: p.Batch.Clicks[:0]}
	for _, m := range []map[string]uint16{p.stringIndexes, p.links, p.referrers, p.channels} {
		clear(m)
	}
	clear(p.geos)
	p.internString("")
}

// Full reports whether the batch has reached its size limit.
func (p *Packer) Full() bool { return len(p.Batch.Clicks) >= maxClicks || p.textBytes >= maxTextBytes }

// Add appends a visit to the batch as a click. It reports false if the visit's link name cannot be parsed.
func (p *Packer) Add(v *Visit) bool {
	clicked, ok := p.internLink(v.Link, v.Target)
	if !ok {
		return false
	}
	apparent := visitor.Client{Address: v.Client, Claimed: v.Claimed}.ApparentAddress()
	c := wire.Click{
		Offset:     v.Offset,
		Time:       v.Time,
		Link:       clicked,
		Visitor:    p.hashVisitor(apparent, v.UserAgent),
		Network:    visitor.Mask(v.Client),
		Dimensions: p.internUserAgent(v.UserAgent),
	}
	if kind := p.bots.ClassifyRequest(v.Client, string(v.Method), string(v.Purpose)); kind != "" {
		c.Dimensions[wire.Bot] = p.internString(kind)
	}
	geo := p.geo(v)
	c.Dimensions[wire.Country] = geo[0]
	c.Dimensions[wire.Region] = geo[1]
	c.Dimensions[wire.City] = geo[2]
	c.Dimensions[wire.Referrer] = p.internDerived(p.referrers, v.Referrer, visitor.ReferrerHost)
	c.Dimensions[wire.Channel] = p.internDerived(p.channels, v.Query, visitor.Channel)
	p.Batch.Clicks = append(p.Batch.Clicks, c)
	return true
}

func (p *Packer) hashVisitor(client netip.Addr, agent []byte) uint64 {
	addr := client.As16()
	p.scratch = append(append(p.scratch[:0], addr[:]...), agent...)
	return highwayhash.Sum64(p.scratch, p.key)
}

// internString returns the index of text in the batch's string table, and adds it if it is new.
func (p *Packer) internString(text string) uint16 {
	i, ok := p.stringIndexes[text]
	if !ok {
		i = uint16(len(p.Batch.Strings))
		p.stringIndexes[text] = i
		p.Batch.Strings = append(p.Batch.Strings, text)
		p.textBytes += len(text) + 16 // The overhead makes short strings fill a batch too, which bounds their number.
	}
	return i
}

// internLink returns the index of a link and its target in the batch, and adds them if they are new.
// It reports false if the name cannot be parsed.
func (p *Packer) internLink(name, target []byte) (uint16, bool) {
	p.scratch = append(append(append(p.scratch[:0], name...), '\t'), target...)
	i, ok := p.links[string(p.scratch)]
	if ok {
		return i, true
	}
	id, key, ok := link.ParseLogName(p.decode(name))
	if ok {
		i = uint16(len(p.Batch.Links))
		p.links[string(p.scratch)] = i
		p.Batch.Links = append(p.Batch.Links, wire.ClickedLink{ID: id, Key: key, Target: p.decode(target)})
		p.textBytes += len(p.scratch)
	}
	return i, ok
}

// internDerived returns the string index of the value that read extracts from a field. known caches the result.
func (p *Packer) internDerived(known map[string]uint16, field []byte, read func(string) string) uint16 {
	if len(field) == 0 {
		return 0
	}
	i, ok := known[string(field)]
	if !ok {
		i = p.internString(sanitize(read(p.decode(field)), maxValueBytes))
		if len(field) <= maxKeyBytes {
			known[string(field)] = i
		}
	}
	return i
}

// internUserAgent returns the string indexes of the dimensions that depend on the user agent, and of the edge's name.
func (p *Packer) internUserAgent(field []byte) [wire.NumDimensions]uint16 {
	start := field[:min(len(field), visitor.MaxUserAgentBytes)]
	a := p.agents[string(start)]
	if a == nil {
		if len(p.agents) == maxAgents {
			clear(p.agents)
		}
		text := sanitize(p.decode(field), visitor.MaxUserAgentBytes)
		a = &userAgent{
			UserAgentInfo: visitor.ParseUserAgent(text),
			bot:           p.bots.ClassifyUserAgent(text),
			text:          sanitize(text, maxAgentValueBytes),
		}
		p.agents[string(start)] = a
	}
	if a.batch != p.batchNumber {
		a.batch = p.batchNumber
		a.indexes = [wire.NumDimensions]uint16{
			wire.Device:    p.internString(a.Device),
			wire.OS:        p.internString(a.OS),
			wire.Browser:   p.internString(a.Browser),
			wire.App:       p.internString(a.App),
			wire.Bot:       p.internString(a.bot),
			wire.UserAgent: p.internString(a.text),
			wire.Edge:      p.internString(p.edge),
		}
	}
	return a.indexes
}

// A geoKey is the cache key of a location: the result of the address lookup, and the fields from a trusted proxy.
type geoKey struct {
	lookedUp  *visitor.Geo
	fromProxy string
}

// geo returns the string indexes of the visit's country, region and city.
func (p *Packer) geo(v *Visit) (indexes [3]uint16) {
	s := geoKey{lookedUp: v.Geo}
	country := v.Country
	region := v.Region
	city := v.City
	if len(country)+len(region)+len(city) > 0 {
		s.fromProxy = string(country) + "\t" + string(region) + "\t" + string(city)
	}
	indexes, ok := p.geos[s]
	if ok {
		return indexes
	}
	geo := s.lookedUp.Override(visitor.Geo{Country: string(country), Region: p.decode(region), City: p.decode(city)})
	within := ""
	for i, name := range []string{geo.Country, geo.Region, geo.City} {
		name = sanitize(name, maxValueBytes)
		if name != "" {
			within = strings.TrimSuffix(name+"\t"+within, "\t")
			indexes[i] = p.internString(within)
		}
	}
	if len(s.fromProxy) <= maxKeyBytes {
		p.geos[s] = indexes
	}
	return indexes
}

// sanitize turns untrusted text into one line of valid UTF-8, of at most maxBytes.
func sanitize(text string, maxBytes int) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
	return strings.ToValidUTF8(text[:min(len(text), maxBytes)], "")
}
