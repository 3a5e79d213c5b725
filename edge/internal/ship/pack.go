package ship

import (
	"github.com/edgelink/edgelink/edge/internal/geo"
	"github.com/edgelink/edgelink/edge/internal/spool"
	"github.com/edgelink/edgelink/internal/clickpack"
	"github.com/edgelink/edgelink/internal/visitor"
)

// A packer turns the lines of the access log into a batch.
type packer struct {
	*clickpack.Packer
	proxies visitor.Proxies
	atlas   *geo.Atlas
	line    spool.Line
}

func newPacker(edge string, proxies visitor.Proxies, atlas *geo.Atlas) *packer {
	return &packer{Packer: clickpack.New(edge, spool.Text), proxies: proxies, atlas: atlas}
}

// add takes in a line if it is a click, and reports whether it could be read.
func (p *packer) add(offset int64, text []byte) bool {
	if !p.line.Parse(text) {
		return false
	}
	if !p.line.IsClick() {
		return true
	}
	field := &p.line.Field
	trace := p.proxies.Resolve(p.line.Route())
	v := clickpack.Visit{
		Offset: offset, Time: p.line.Time,
		Client: trace.Client.Address, Claimed: trace.Client.Claimed, Geo: p.atlas.Find(trace.Client.Address),
		Link: field[spool.Link], Target: field[spool.Target], Method: field[spool.Method], Query: field[spool.Query],
		Referrer: field[spool.Referrer], UserAgent: field[spool.UserAgent], Purpose: field[spool.Purpose],
	}
	if trace.Trusted {
		v.Country = field[spool.Country]
		v.Region = field[spool.Region]
		v.City = field[spool.City]
	}
	if trace.Country != "" {
		v.Country = []byte(trace.Country)
	}
	return p.Add(&v)
}
