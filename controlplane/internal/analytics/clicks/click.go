package clicks

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/wire"
)

// A Click is a single click in the form in which users get it. A value that is not known is empty.
type Click struct {
	ID        string    `json:"id" doc:"The click's unique id. It is the same each time that the click is returned."`
	Time      time.Time `json:"time"`
	LinkID    string    `json:"link_id"`
	Domain    string    `json:"domain"`
	Code      string    `json:"code"`
	Target    string    `json:"target" doc:"Where the visitor was sent."`
	Bot       string    `json:"bot" doc:"The kind of bot. It is empty for a person."`
	Visitor   string    `json:"visitor" doc:"A keyed hash of the address and the user agent."`
	Network   string    `json:"network" doc:"The /24 or /48 of the address."`
	Country   string    `json:"country"`
	Region    string    `json:"region"`
	City      string    `json:"city"`
	Referrer  string    `json:"referrer"`
	Channel   string    `json:"channel"`
	Device    string    `json:"device"`
	OS        string    `json:"os"`
	Browser   string    `json:"browser"`
	App       string    `json:"app"`
	UserAgent string    `json:"user_agent"`
	Edge      string    `json:"edge"`

	// extra has the click's value in each of [extraDimensions].
	extra []string
}

// extraDimensions are the breakdowns that have no field in [Click]. Their values follow the fields in JSON, in CSV
// and in ClickHouse, so a new breakdown needs no change in this package.
var extraDimensions = rollup.After(rollup.Target)

// ExtraColumns returns the names of the values that a click has besides the fields of [Click].
func ExtraColumns() (names []string) {
	for _, d := range extraDimensions {
		names = append(names, d.String())
	}
	return names
}

// Columns returns the names of a click's [Click.Cells].
func Columns() []string {
	return append([]string{
		"id", "time", "link_id", "domain", "code", "target", "bot", "visitor", "network",
		"country", "region", "city", "referrer", "channel", "device", "os", "browser", "app", "user_agent", "edge",
	}, ExtraColumns()...)
}

// Cells returns the click as a row of a table.
func (c Click) Cells() []string {
	timestamp := c.Time.Format("2006-01-02T15:04:05.000Z07:00")
	return append([]string{
		c.ID, timestamp, c.LinkID, c.Domain, c.Code, c.Target, c.Bot, c.Visitor, c.Network,
		c.Country, c.Region, c.City, c.Referrer, c.Channel, c.Device, c.OS, c.Browser, c.App, c.UserAgent, c.Edge,
	}, c.extra...)
}

// JSON returns the click as a JSON object, with its extra values. It is not MarshalJSON, because encoding/json would
// then parse every click of an export again.
func (c Click) JSON() json.RawMessage { return c.withExtra(plainjson.Encode(c)) }

// withExtra adds the click's extra values to an encoded JSON object that is not empty.
func (c Click) withExtra(object []byte) []byte {
	object = bytes.TrimSuffix(object, []byte("}"))
	for i, value := range c.extra {
		object = fmt.Appendf(object, `,"%s":%s`, extraDimensions[i], plainjson.Encode(value))
	}
	return append(object, '}')
}

func newClick(b *wire.ClickBatch, c *wire.Click, domains link.Domains) Click {
	l := b.Links[c.Link]
	domain, _ := domains.ByID(l.Key.Domain) // A domain that is not found has no name.
	region, _ := wire.SplitGeo(b.Value(c, wire.Region))
	city, _ := wire.SplitGeo(b.Value(c, wire.City))
	var extra []string
	for _, d := range extraDimensions {
		extra = append(extra, d.Value(b, c))
	}
	return Click{
		ID:        b.LogID + "-" + strconv.FormatInt(c.Offset, 16),
		Time:      time.UnixMilli(c.Time).UTC(),
		LinkID:    strconv.FormatInt(l.ID, 10),
		Domain:    domain.Name(),
		Code:      l.Key.Code,
		Target:    l.Target,
		Bot:       b.Value(c, wire.Bot),
		Visitor:   fmt.Sprintf("%016x", c.Visitor),
		Network:   c.Network.String(),
		Country:   b.Value(c, wire.Country),
		Region:    region,
		City:      city,
		Referrer:  b.Value(c, wire.Referrer),
		Channel:   b.Value(c, wire.Channel),
		Device:    b.Value(c, wire.Device),
		OS:        b.Value(c, wire.OS),
		Browser:   b.Value(c, wire.Browser),
		App:       b.Value(c, wire.App),
		UserAgent: b.Value(c, wire.UserAgent),
		Edge:      b.Value(c, wire.Edge),
		extra:     extra,
	}
}
