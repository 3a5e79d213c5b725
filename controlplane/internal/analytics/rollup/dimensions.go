package rollup

import (
	"cmp"
	"slices"

	"github.com/edgelink/edgelink/internal/wire"
)

// A Dimension is a way to break clicks down. Its number is its index in [dimensions].
type Dimension uint8

// The dimensions of the first release. A later dimension needs a constant only if code refers to it.
const (
	// link holds link ids, in the rollups that cover many links.
	link Dimension = iota
	// BotKind breaks down the clicks of bots. All other dimensions break down those of people.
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
	// Target is where the visitor was sent.
	Target
)

// A Group is the dimensions that the console shows together, as the tabs of one card.
type Group string

const (
	sources  Group = "sources"
	places   Group = "places"
	software Group = "software"
	delivery Group = "delivery"
)

const unknown = "Unknown"

// A description is all that the control plane knows about a dimension.
type description struct {
	// name is the dimension's key in reports, and its column in exports and in ClickHouse.
	name string
	// field is the field of a click that has the value. It is ignored if compute is set.
	field wire.Dimension
	// compute derives the value from a click. It runs for every click, so it must be cheap.
	compute func(*wire.ClickBatch, *wire.Click) string
	// placeholder stands for the empty value in reports.
	placeholder string
	// perLink is true if only the rollups and reports of single links have the dimension. That suits values
	// which links do not share, such as their targets.
	perLink bool
	// group and tab are where the console shows the dimension. Without a group, the dimension has no tab.
	group Group
	tab   int
}

// dimensions describes each dimension once. Rollups, reports, the API and its OpenAPI document, CSV exports, single
// clicks, ClickHouse, the console and the command line all follow this table.
//
// To add a breakdown, append its description, and add its label "by.NAME" to each of the console's languages. Rollups
// store dimensions by number, so never remove or reorder the entries. The clicks of rollups that were stored earlier
// have the empty value in a new dimension. If the value cannot be computed from the fields that a click already has,
// the edge must ship it too: add a [wire.Dimension], and set it in package clickpack.
var dimensions = [...]description{
	BotKind:  {name: "bot", field: wire.Bot, placeholder: unknown, group: delivery, tab: 1},
	Country:  {name: "country", field: wire.Country, placeholder: unknown, group: places, tab: 1},
	Region:   {name: "region", field: wire.Region, placeholder: unknown, group: places, tab: 2},
	City:     {name: "city", field: wire.City, placeholder: unknown, group: places, tab: 3},
	Referrer: {name: "referrer", field: wire.Referrer, placeholder: "direct", group: sources, tab: 1},
	Device:   {name: "device", field: wire.Device, placeholder: unknown, group: software, tab: 1},
	OS:       {name: "os", field: wire.OS, placeholder: unknown, group: software, tab: 2},
	Browser:  {name: "browser", field: wire.Browser, placeholder: unknown, group: software, tab: 3},
	App:      {name: "app", field: wire.App, placeholder: "none", group: sources, tab: 3},
	Channel:  {name: "channel", field: wire.Channel, placeholder: "none", group: sources, tab: 2},
	Edge:     {name: "edge", field: wire.Edge, placeholder: unknown, group: delivery, tab: 2},
	Target:   {name: "target", compute: targetOf, placeholder: unknown, perLink: true},
}

func targetOf(b *wire.ClickBatch, c *wire.Click) string { return b.Links[c.Link].Target }

// Breakdowns lists the dimensions in which each click of a person has a value.
var Breakdowns = After(BotKind)

// After returns the dimensions that follow d.
func After(d Dimension) (later []Dimension) {
	for d++; int(d) < len(dimensions); d++ {
		later = append(later, d)
	}
	return later
}

// String returns the dimension's name.
func (d Dimension) String() string { return dimensions[d].name }

// PerLink reports whether only single links are broken down by the dimension.
func (d Dimension) PerLink() bool { return dimensions[d].perLink }

// Value returns a click's value in the dimension, which is empty if it is not known.
func (d Dimension) Value(b *wire.ClickBatch, c *wire.Click) string {
	if compute := dimensions[d].compute; compute != nil {
		return compute(b, c)
	}
	return b.Value(c, dimensions[d].field)
}

// TabNames returns the names of the groups' dimensions, group by group, and in the order of each group's tabs.
func TabNames(groups ...Group) (names []string) {
	byTab := slices.Clone(dimensions[:])
	slices.SortStableFunc(byTab, func(a, b description) int { return cmp.Compare(a.tab, b.tab) })
	for _, group := range groups {
		for _, d := range byTab {
			if d.group == group {
				names = append(names, d.name)
			}
		}
	}
	return names
}
