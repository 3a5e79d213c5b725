package stats

import (
	"cmp"
	"io"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/sheet"
	"github.com/edgelink/edgelink/controlplane/internal/tally"
)

// WriteCSV writes the report as one table, whose first column says what a row is.
func (r Report) WriteCSV(w io.Writer) error {
	n := func(n int64) string { return strconv.FormatInt(n, 10) }
	table := sheet.NewCSV(w, "by", "value", "within", "clicks", "bots", "visitors")
	table.Row("total", r.From.Format(time.RFC3339)+"/"+r.To.Format(time.RFC3339), r.TimeZone, n(r.Clicks), n(r.Bots), n(r.Visitors))

	// Spreadsheets read these as dates. The offset tells a repeated hour apart.
	layout := map[tally.Interval]string{tally.ByMonth: "2006-01", tally.ByDay: time.DateOnly}[r.Interval]
	for _, p := range r.Series {
		table.Row(string(r.Interval), p.Time.Format(cmp.Or(layout, "2006-01-02 15:04")), p.Time.Format("UTC-07:00"), n(p.Clicks), n(p.Bots), "")
	}
	for _, d := range tally.Breakdowns {
		for _, s := range r.Breakdowns[d.String()] {
			table.Row(d.String(), s.Value, s.Within, n(s.Count), "", "")
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(r.BotKinds)) {
		table.Row(tally.BotKind.String(), kind, "", "", n(r.BotKinds[kind]), "")
	}
	return table.Flush()
}
