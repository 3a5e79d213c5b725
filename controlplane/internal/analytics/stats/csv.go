package stats

import (
	"cmp"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
)

// WriteCSV writes the report as one table, whose first column says what a row is. The top links come last.
func (r Report) WriteCSV(w io.Writer, top []RankedLink) error {
	table := sheet.NewText(w, sheet.ShapeOf(sheet.CSV))
	row := func(cells ...any) { _ = table.Row(cells...) } // Flush returns any error.
	row("by", "value", "within", "clicks", "bots", "visitors")
	row("total", r.From.Format(time.RFC3339)+"/"+r.To.Format(time.RFC3339), r.TimeZone, r.Clicks, r.Bots, r.Visitors)

	if r.Partial {
		row("partial", "a CDN may have answered clicks that are not counted", "", "", "", "")
	}
	if r.Incomplete {
		row("incomplete", "some stored statistics of this time are damaged, and are left out", "", "", "", "")
	}
	// Spreadsheets read these layouts as dates. The UTC offset tells apart an hour that the clocks repeat.
	layout := map[rollup.Interval]string{rollup.ByMonth: "2006-01", rollup.ByDay: time.DateOnly}[r.Interval]
	for _, p := range r.Series {
		row(
			string(r.Interval),
			p.Time.Format(cmp.Or(layout, "2006-01-02 15:04")),
			p.Time.Format("UTC-07:00"),
			p.Clicks,
			p.Bots,
			"",
		)
	}
	for _, d := range rollup.Breakdowns {
		for _, s := range r.Breakdowns[d.String()] {
			row(d.String(), s.Value, s.Within, s.Count, "", "")
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(r.BotKinds)) {
		row(rollup.BotKind.String(), kind, "", "", r.BotKinds[kind], "")
	}
	for _, s := range top {
		row("link", s.Link.ShortURL(), s.Link.Title, s.Clicks, "", "")
	}
	return table.Flush()
}
