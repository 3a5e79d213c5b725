package ship

import (
	"github.com/edgelink/edgelink/edge/internal/geo"
	"github.com/edgelink/edgelink/edge/internal/spool"
	"github.com/edgelink/edgelink/internal/clickpack"
	"github.com/edgelink/edgelink/internal/visitor"
)

// A packer turns access log lines into a batch of clicks.
type packer struct {
	*clickpack.Packer
	proxies visitor.Proxies
	geoDB   *geo.DB
	line    spool.Line
}

func newPacker(edge string, proxies visitor.Proxies, geoDB *geo.DB) *packer {
	return &packer{Packer: clickpack.New(edge, spool.Text), proxies: proxies, geoDB: geoDB}
}

// add adds a line to the batch if it is a click. It reports whether the line could be parsed.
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
		Offset:    offset,
		Time:      p.line.Time,
		Client:    trace.Client.Address,
		Claimed:   trace.Client.Claimed,
		Geo:       p.geoDB.Find(trace.Client.Address),
		Link:      field[spool.Link],
		Target:    field[spool.Target],
		Method:    field[spool.Method],
		Query:     field[spool.Query],
		Referrer:  field[spool.Referrer],
		UserAgent: field[spool.UserAgent],
		Purpose:   field[spool.Purpose],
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
