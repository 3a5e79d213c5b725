package clicks

import (
	"fmt"
	"strconv"
	"time"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/wire"
)

// A Click is a single click as users get it. What is not known is empty.
type Click struct {
	ID        string    `json:"id" doc:"The same whenever this click is given, and no other's."`
	Time      time.Time `json:"time"`
	LinkID    string    `json:"link_id"`
	Domain    string    `json:"domain"`
	Code      string    `json:"code"`
	Target    string    `json:"target" doc:"Where the visitor was sent."`
	Bot       string    `json:"bot" doc:"The kind of bot, and empty for a person."`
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
}

// Columns returns the names of a click's [Click.Cells].
func Columns() []string {
	return []string{
		"id", "time", "link_id", "domain", "code", "target", "bot", "visitor", "network", "country", "region", "city",
		"referrer", "channel", "device", "os", "browser", "app", "user_agent", "edge",
	}
}

// Cells returns the click as a row of a table.
func (c Click) Cells() []string {
	return []string{
		c.ID,
		c.Time.Format("2006-01-02T15:04:05.000Z07:00"),
		c.LinkID,
		c.Domain,
		c.Code,
		c.Target,
		c.Bot,
		c.Visitor,
		c.Network,
		c.Country,
		c.Region,
		c.City,
		c.Referrer,
		c.Channel,
		c.Device,
		c.OS,
		c.Browser,
		c.App,
		c.UserAgent,
		c.Edge,
	}
}

func show(b *wire.ClickBatch, c *wire.Click, domains link.Domains) Click {
	l := b.Links[c.Link]
	domain, _ := domains.ByID(l.Key.Domain)
	label := func(l wire.Dimension) string { return b.Value(c, l) }
	region, _ := wire.SplitGeo(label(wire.Region))
	city, _ := wire.SplitGeo(label(wire.City))
	return Click{
		ID:      b.LogID + "-" + strconv.FormatInt(c.Offset, 16),
		Time:    time.UnixMilli(c.Time).UTC(),
		LinkID:  strconv.FormatInt(l.ID, 10),
		Domain:  domain.Name(),
		Code:    l.Key.Code,
		Target:  l.Target,
		Bot:     label(wire.Bot),
		Visitor: fmt.Sprintf("%016x", c.Visitor),
		Network: c.Network.String(),
		Country: label(
			wire.Country,
		),
		Region:    region,
		City:      city,
		Referrer:  label(wire.Referrer),
		Channel:   label(wire.Channel),
		Device:    label(wire.Device),
		OS:        label(wire.OS),
		Browser:   label(wire.Browser),
		App:       label(wire.App),
		UserAgent: label(wire.UserAgent),
		Edge:      label(wire.Edge),
	}
}
