package stats

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollupstore"
)

func TestAPeriodThatIsNotOverIsComparedWithTheSamePartOfTheOneBefore(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	tuesday := time.Date(2026, 12, 29, 15, 0, 0, 0, berlin)
	const day = 24 * time.Hour
	for _, c := range []struct {
		Query
		from, to string
	}{
		{Query{From: "2026-12-28", To: "2027-01-03"}, "2026-12-21T00:00:00+01:00", "2026-12-22T15:00:00+01:00"},
		{Query{From: "2026-12-01", To: "2026-12-31"}, "2026-11-01T00:00:00+01:00", "2026-11-29T15:00:00+01:00"},
		{Query{From: "2026-10-26", To: "2026-11-01"}, "2026-10-19T00:00:00+02:00", "2026-10-26T00:00:00+01:00"},
		{Query{From: "2026-03-01", To: "2026-03-31"}, "2026-02-01T00:00:00+01:00", "2026-03-01T00:00:00+01:00"},
		{
			Query{From: "2026-12-29", To: "2026-12-29", Interval: rollup.ByHour},
			"2026-12-28T00:00:00+01:00", "2026-12-28T15:00:00+01:00",
		},
		{Query{Last: "7d"}, "2026-12-16T00:00:00+01:00", "2026-12-22T15:00:00+01:00"},
		{Query{Last: "2mo"}, "2026-09-01T00:00:00+02:00", "2026-10-29T15:00:00+01:00"},
	} {
		f, err := c.window(tuesday, berlin, rollupstore.Retention{Minutes: 2 * day, Hours: 400 * day})
		require.NoError(t, err)
		earlier := c.PreviousPeriod(Report{From: f.From.In(berlin), To: f.To.In(berlin), Interval: f.interval}, tuesday)
		assert.Equal(t, []string{c.from, c.to}, []string{earlier.From, earlier.To}, c.Query)
	}
}
