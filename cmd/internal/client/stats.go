package client

import (
	"context"
	"fmt"
	"net/url"
	"strings"
)

type stats struct {
	Link     string   `arg:"" optional:"" help:"A short URL, a code, or an id."`
	Tag      []string `xor:"subject" sep:"none" help:"In place of a link: all with this tag. If it is repeated, with all of them."`
	Domain   string   `xor:"subject" placeholder:"HOST" help:"In place of a link: all on this short domain."`
	Last     string   `placeholder:"SPAN" help:"So many minutes, hours, days or months, as 90m, 24h, 7d or 3mo."`
	From     string   `placeholder:"WHEN" help:"A date or an RFC 3339 time."`
	To       string   `placeholder:"WHEN" help:"A date, which is included, or an RFC 3339 time."`
	Interval string   `placeholder:"UNIT" help:"minute, hour, day or month."`
	TimeZone string   `placeholder:"ZONE" help:"In place of the workspace's."`
	Limit    string   `default:"5" help:"The most values in a breakdown."`
	server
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
			return usage("ask about a link, a tag or a domain, and only one of them")
		}
		id, err := c.linkID(ctx, c.Link)
		if err != nil {
			return err
		}
		r.path = at("links", id, "stats")
	}
	return c.do(ctx, r, printReport)
}

func printReport(report object) {
	details("clicks", "earlier_clicks", "visitors", "bots", "from", "to", "time_zone")(report)
	if report.text("partial") == "true" {
		fmt.Println("These figures are partial: a CDN may have answered clicks that are not counted.")
	}
	if report.text("incomplete") == "true" {
		fmt.Println("These figures are incomplete: some stored statistics of this time are damaged.")
	}
	fmt.Println()
	table("series", "time", "clicks", "bots")(report)
	for by := range strings.FieldsSeq("target country region city referrer channel device os browser app") {
		if shares := report.object("breakdowns").list(by); len(shares) > 0 {
			rows := [][]string{{"CLICKS", strings.ToUpper(by)}}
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
