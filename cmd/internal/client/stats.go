package client

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
)

type stats struct {
	Link     string   `arg:"" optional:"" help:"A short URL, a code, or an id."`
	Tag      []string `xor:"subject" sep:"none" help:"Count all links with this tag, instead of one link. Repeat the flag to require several tags."`
	Domain   string   `xor:"subject" placeholder:"HOST" help:"Count all links on this short domain, instead of one link."`
	Last     string   `placeholder:"SPAN" help:"The period up to now, in minutes, hours, days or months, as 90m, 24h, 7d or 3mo."`
	From     string   `placeholder:"WHEN" help:"The start: a date or an RFC 3339 time."`
	To       string   `placeholder:"WHEN" help:"The end: a date, which is included, or an RFC 3339 time."`
	Interval string   `placeholder:"UNIT" help:"The step of the time series: minute, hour, day or month."`
	TimeZone string   `placeholder:"ZONE" help:"The time zone to use instead of the workspace's."`
	Limit    string   `default:"5" help:"The maximum number of values in each breakdown."`
	apiClient
}

func (c *stats) Run(ctx context.Context) error {
	r := get("/stats", map[string]string{
		"domain":    c.Domain,
		"last":      c.Last,
		"from":      c.From,
		"to":        c.To,
		"interval":  c.Interval,
		"time_zone": c.TimeZone,
		"limit":     c.Limit,
	})
	r.repeated = url.Values{"tag": c.Tag}
	if c.Link != "" {
		if len(c.Tag) > 0 || c.Domain != "" {
			return usageErrorf("ask about a link, a tag or a domain, and only one of them")
		}
		id, err := c.linkID(ctx, c.Link)
		if err != nil {
			return err
		}
		r.path = apiPath("links", id, "stats")
	}
	return c.callAndPrint(ctx, r, printStats)
}

func printStats(answer object) {
	detailsPrinter("clicks", "earlier_clicks", "visitors", "bots", "from", "to", "time_zone")(answer)
	if answer.text("partial") == "true" {
		fmt.Println("These figures are partial: a CDN may have answered clicks that are not counted.")
	}
	if answer.text("incomplete") == "true" {
		fmt.Println("These figures are incomplete: some stored statistics of this time are damaged.")
	}
	fmt.Println()
	tablePrinter("series", "time", "clicks", "bots")(answer)
	for _, by := range printedBreakdowns(answer.object("breakdowns")) {
		if shares := answer.object("breakdowns").list(by); len(shares) > 0 {
			rows := [][]string{{"CLICKS", strings.ToUpper(escapeControls(by))}}
			for _, s := range shares {
				rows = append(
					rows,
					[]string{s.text("clicks"), strings.TrimSuffix(s.text("value")+", "+s.text("within"), ", ")},
				)
			}
			fmt.Println()
			printRows(rows)
		}
	}
}

// printedBreakdowns returns the names of the breakdowns to print: the usual ones in a fixed order, and then any others
// that the server has sent. The breakdown by edge is left out.
func printedBreakdowns(breakdowns object) []string {
	names := strings.Fields("target country region city referrer channel device os browser app")
	for _, name := range slices.Sorted(maps.Keys(breakdowns)) {
		if name != "edge" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
