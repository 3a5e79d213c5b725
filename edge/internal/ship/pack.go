package ship

import (
	"net/netip"
	"strings"
	"unicode"

	"github.com/minio/highwayhash"

	"github.com/edgelink/edgelink/edge/internal/geo"
	"github.com/edgelink/edgelink/edge/internal/spool"
	"github.com/edgelink/edgelink/internal/visitor"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	// A batch with this many clicks or bytes of text is full. That keeps it below
	// NATS's 1 MiB, and the places of its words within 16 bits.
	maxClicks    = 8000
	maxTextBytes = 500 << 10

	maxLabelBytes = 100
	maxAgentBytes = 512
	// maxAgents bounds the user agents whose reading is remembered.
	maxAgents = 4096
)

// A packer turns lines into a batch. It is where a visitor's address ends.
//
// Most of a line is the same as in other lines, so each distinct text is read
// once for a batch and then found by its bytes.
type packer struct {
	edge    string
	proxies visitor.Proxies
	atlas   *geo.Atlas
	key     []byte
	bots    *visitor.Bots

	batch     wire.ClickBatch
	textBytes int
	words     map[string]uint16
	links     map[string]uint16
	referrers map[string]uint16
	channels  map[string]uint16
	places    map[sighting][3]uint16
	// agents outlives a batch, and batches says which one this is.
	agents  map[string]*agent
	batches int

	line    spool.Line
	scratch []byte
}

// An agent is what a user agent tells, and its labels in one batch.
type agent struct {
	visitor.Software
	text, bot string
	batch     int
	labels    [wire.Labels]uint16
}

func newPacker(edge string, proxies visitor.Proxies, atlas *geo.Atlas) *packer {
	return &packer{
		edge: edge, proxies: proxies, atlas: atlas,
		words: map[string]uint16{}, links: map[string]uint16{}, referrers: map[string]uint16{}, channels: map[string]uint16{},
		places: map[sighting][3]uint16{}, agents: map[string]*agent{},
	}
}

// begin starts an empty batch.
func (p *packer) begin(key []byte, bots *visitor.Bots) {
	if bots != p.bots {
		clear(p.agents)
	}
	p.key, p.bots, p.textBytes = key, bots, 0
	p.batches++
	p.batch = wire.ClickBatch{Links: p.batch.Links[:0], Words: p.batch.Words[:0], Clicks: p.batch.Clicks[:0]}
	for _, m := range []map[string]uint16{p.words, p.links, p.referrers, p.channels} {
		clear(m)
	}
	clear(p.places)
	p.word("")
}

func (p *packer) full() bool { return len(p.batch.Clicks) >= maxClicks || p.textBytes >= maxTextBytes }

// add takes in a line if it is a click, and reports whether it could be read.
func (p *packer) add(offset int64, text []byte) bool {
	if !p.line.Parse(text) {
		return false
	}
	if !p.line.IsClick() {
		return true
	}
	field := &p.line.Field
	link, ok := p.link(field[spool.Link], field[spool.Target])
	if !ok {
		return false
	}
	client, trusted := p.proxies.Client(string(field[spool.Peer]), string(field[spool.Forwarded]))
	c := wire.Click{
		Offset: offset, Time: p.line.Time, Link: link,
		Visitor: p.hash(client, field[spool.UserAgent]), Network: visitor.Mask(client), Labels: p.agent(field[spool.UserAgent]),
	}
	if kind := p.bots.ByRequest(client, string(field[spool.Method]), string(field[spool.Purpose])); kind != "" {
		c.Labels[wire.Bot] = p.word(kind)
	}
	place := p.place(client, trusted)
	c.Labels[wire.Country], c.Labels[wire.Region], c.Labels[wire.City] = place[0], place[1], place[2]
	c.Labels[wire.Referrer] = p.derive(p.referrers, field[spool.Referrer], visitor.Referrer)
	c.Labels[wire.Channel] = p.derive(p.channels, field[spool.Query], visitor.Channel)
	p.batch.Clicks = append(p.batch.Clicks, c)
	return true
}

func (p *packer) hash(client netip.Addr, agent []byte) uint64 {
	addr := client.As16()
	p.scratch = append(append(p.scratch[:0], addr[:]...), agent...)
	return highwayhash.Sum64(p.scratch, p.key)
}

func (p *packer) word(text string) uint16 {
	i, ok := p.words[text]
	if !ok {
		i = uint16(len(p.batch.Words))
		p.words[text], p.batch.Words = i, append(p.batch.Words, text)
		p.textBytes += len(text) + 16 // so that short words, too, fill a batch
	}
	return i
}

func (p *packer) link(name, target []byte) (uint16, bool) {
	p.scratch = append(append(append(p.scratch[:0], name...), '\t'), target...)
	i, ok := p.links[string(p.scratch)]
	if ok {
		return i, true
	}
	id, key, ok := spool.ParseLinkName(spool.Text(name))
	if ok {
		i = uint16(len(p.batch.Links))
		p.links[string(p.scratch)] = i
		p.batch.Links = append(p.batch.Links, wire.ClickedLink{ID: id, Key: key, Target: spool.Text(target)})
		p.textBytes += len(p.scratch)
	}
	return i, ok
}

// derive returns the label that read makes of a field.
func (p *packer) derive(known map[string]uint16, field []byte, read func(string) string) uint16 {
	if len(field) == 0 {
		return 0
	}
	i, ok := known[string(field)]
	if !ok {
		i = p.word(tidy(read(spool.Text(field)), maxLabelBytes))
		if len(field) <= maxAgentBytes {
			known[string(field)] = i
		}
	}
	return i
}

// agent returns the labels that a user agent decides.
func (p *packer) agent(field []byte) [wire.Labels]uint16 {
	start := field[:min(len(field), 2*maxAgentBytes)]
	a := p.agents[string(start)]
	if a == nil {
		if len(p.agents) == maxAgents {
			clear(p.agents)
		}
		text := tidy(spool.Text(field), 2*maxAgentBytes)
		a = &agent{Software: visitor.ReadSoftware(text), bot: p.bots.ByAgent(text), text: tidy(text, maxAgentBytes)}
		p.agents[string(start)] = a
	}
	if a.batch != p.batches {
		a.batch, a.labels = p.batches, [wire.Labels]uint16{
			wire.Device: p.word(a.Device), wire.OS: p.word(a.OS), wire.Browser: p.word(a.Browser), wire.App: p.word(a.App),
			wire.Bot: p.word(a.bot), wire.UserAgent: p.word(a.text), wire.Edge: p.word(p.edge),
		}
	}
	return a.labels
}

// A sighting is the atlas's place, and what a trusted proxy has said.
type sighting struct {
	found *geo.Place
	told  string
}

// place returns the labels for country, region and city.
func (p *packer) place(client netip.Addr, trusted bool) (labels [3]uint16) {
	var country, region, city []byte
	s := sighting{found: p.atlas.Find(client)}
	if trusted {
		country, region, city = p.line.Field[spool.Country], p.line.Field[spool.Region], p.line.Field[spool.City]
	}
	if len(country)+len(region)+len(city) > 0 {
		s.told = string(country) + "\t" + string(region) + "\t" + string(city)
	}
	labels, ok := p.places[s]
	if ok {
		return labels
	}
	place, within := s.found.Corrected(geo.Place{Country: string(country), Region: spool.Text(region), City: spool.Text(city)}), ""
	for i, name := range []string{place.Country, place.Region, place.City} {
		if name = tidy(name, maxLabelBytes); name != "" {
			within = strings.TrimSuffix(name+"\t"+within, "\t")
			labels[i] = p.word(within)
		}
	}
	if len(s.told) <= maxAgentBytes {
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
