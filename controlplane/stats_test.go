package controlplane_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
	"github.com/edgelink/edgelink/internal/wire"
)

// series returns the clicks of each point in the time series, keyed by the point's time.
func series(s testbed.Stats) map[string]int64 {
	points := map[string]int64{}
	for _, p := range s.Series {
		points[p.Time] = p.Clicks
	}
	return points
}

// rankedCodes returns the codes of the links in a ranking, in order.
func (p *plane) rankedCodes(path string) (codes []string) {
	for _, l := range p.rankedLinks(path) {
		codes = append(codes, l.Link.Code)
	}
	return codes
}

type rankedLink struct {
	Link             testbed.Link
	Clicks, Expected int64
}

func (p *plane) rankedLinks(path string) []rankedLink {
	var top struct{ Links []rankedLink }
	require.NoError(p, p.Call(p.Context(), "GET", "/api/v1/stats/"+path, nil, &top))
	return top.Links
}

func TestSeriesFollowTheReportingTimeZone(t *testing.T) {
	for name, database := range databases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cfg := database(t)
			cfg.HourRetention = 50 * 365 * 24 * time.Hour
			p := startOn(t, cfg)
			s := p.newClickSender()
			l := p.link("POST", "", fields{"url": anyURL})
			clickTimes := []string{
				"2025-03-10T18:20:00Z", "2025-03-10T18:40:00Z", "2025-10-26T00:30:00Z", "2025-10-26T01:30:00Z",
				"2025-10-26T22:30:00Z",
			}
			for _, text := range clickTimes {
				at, err := time.Parse(time.RFC3339, text)
				require.NoError(t, err)
				s.click(l, at, 1, labels{})
			}
			s.flushAndRollUp()

			// The time zone is set only after the clicks have been rolled up in UTC.
			require.NoError(
				t,
				p.Call(t.Context(), "PATCH", "/api/v1/workspace", fields{"time_zone": "Asia/Kolkata"}, nil),
			)
			path := "/links/" + l.ID + "/stats?"
			assert.Equal(
				t,
				map[string]int64{
					"2025-03-09T00:00:00+05:30": 0,
					"2025-03-10T00:00:00+05:30": 1,
					"2025-03-11T00:00:00+05:30": 1,
				},
				series(p.stats(path+"from=2025-03-09&to=2025-03-11")),
			)
			assert.Equal(t, map[string]int64{"2025-03-10T23:00:00+05:30": 1, "2025-03-11T00:00:00+05:30": 1},
				series(p.stats(path+"from=2025-03-10T23:00:00+05:30&to=2025-03-10T19:30:00Z&interval=hour")))
			cut := p.stats(path + "from=2025-03-11&to=2025-03-11")
			assert.Equal(t, []any{int64(1), true}, []any{cut.Clicks, cut.Estimated})

			berlin := path + "time_zone=Europe/Berlin&from=2025-10-26&to=2025-10-26"
			assert.Equal(t, map[string]int64{"2025-10-26T00:00:00+02:00": 3}, series(p.stats(berlin)))
			hours := series(p.stats(berlin + "&interval=hour"))
			assert.Len(t, hours, 25)
			assert.Subset(t, hours, map[string]int64{
				"2025-10-26T02:00:00+02:00": 1,
				"2025-10-26T02:00:00+01:00": 1,
				"2025-10-26T23:00:00+01:00": 1,
			})
			months := p.stats(path + "interval=month&to=2025-10-31")
			assert.Len(t, months.Series, 8)
			assert.Subset(t, series(months), map[string]int64{
				"2025-03-01T00:00:00+05:30": 2,
				"2025-06-01T00:00:00+05:30": 0,
				"2025-10-01T00:00:00+05:30": 3,
			})
		})
	}
}

func TestRecentSeriesEndNowWithZeros(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	s := p.newClickSender()
	l := p.link("POST", "", fields{"url": anyURL})
	now := time.Now().UTC()
	assert.Len(t, p.stats("/stats").Series, 1)
	s.click(l, now.AddDate(0, 0, -4), 2, labels{})
	s.flushAndRollUp()

	weekQueries := []string{"last=7d", "from=" + now.AddDate(0, 0, -6).Format(time.DateOnly) + "&to=2999-01-01"}
	for _, query := range weekQueries {
		week := p.stats("/stats?" + query)
		// The series is checked only if midnight has not passed during the test.
		if today := time.Now().UTC().Format(time.DateOnly); today == now.Format(time.DateOnly) {
			require.Len(t, week.Series, 7)
			assert.Equal(t, today+"T00:00:00Z", week.Series[6].Time)
			assert.Equal(t, []int64{2, 2}, []int64{week.Series[2].Clicks, week.Clicks})
		}
	}

	s.click(l, now.Add(-20*time.Minute), 3, labels{})
	s.flushAndRollUp()
	hour := p.stats("/stats?last=60m")
	assert.Len(t, hour.Series, 60)
	assert.Equal(t, int64(3), series(hour)[now.Add(-20*time.Minute).Format("2006-01-02T15:04:00Z")])

	for query, want := range map[string]string{
		"last=7":                        "range_invalid",
		"last=0d":                       "range_invalid",
		"last=7d&to=2030-01-01":         "range_invalid",
		"from=1/2/2026":                 "range_invalid",
		"from=2026-02-02&to=2026-02-01": "range_invalid",
		"interval=week":                 "interval_unknown",
		"from=1970-01-01":               "interval_too_fine",
		"time_zone=CST":                 "time_zone_unknown",
		"domain=no.example":             "domain_unknown",
		"tag=a&domain=sho.rt":           "subject_ambiguous",
	} {
		assert.Equal(t, want, p.problemCode("GET", "/stats?"+query, nil), query)
	}
	assert.Empty(t, p.stats("/stats?from=2999-01-01").Series)
}

func TestLinksAreRankedByClicks(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		s := p.newClickSender()
		now := time.Now()
		links := map[string]testbed.Link{}
		for code := range strings.FieldsSeq("idle steady old viral tie bots gone") {
			links[code] = p.link("POST", "", fields{"url": anyURL, "code": code, "tags": []string{"x"}})
		}
		for minute := range 75 {
			s.click(links["steady"], now.Add(-time.Duration(minute)*time.Minute), 10, labels{})
		}
		s.click(links["old"], now.AddDate(0, 0, -10), 1000, labels{})
		s.click(links["tie"], now.AddDate(0, 0, -10), 46, labels{})
		s.click(links["viral"], now.Add(-30*time.Minute), 6, labels{})
		s.click(links["viral"], now, 20, labels{})
		s.click(links["bots"], now, 2000, labels{wire.Bot: "crawler"})
		s.click(links["gone"], now, 900, labels{})
		s.flushAndRollUp()
		p.link("DELETE", "/"+links["gone"].ID, nil)
		s.click(links["viral"], now, 20, labels{})
		s.flush()

		assert.Equal(t, []string{"old", "steady", "tie", "viral"}, p.rankedCodes("top"))
		top := p.rankedLinks("top?last=3d&tag=x")
		require.Len(t, top, 2)
		assert.Equal(t, []int64{750, 46}, []int64{top[0].Clicks, top[1].Clicks})
		rising := p.rankedLinks("rising")
		require.Len(t, rising, 1)
		assert.Equal(
			t,
			[]any{"viral", int64(40), int64(1)},
			[]any{rising[0].Link.Code, rising[0].Clicks, rising[0].Expected},
		)

		for _, query := range []string{"limit=1", "limit=3&tag=x", "limit=5", "tag=x&limit=2"} {
			// For this query, the tagged links rank behind thousands of links that have more clicks.
			if query == "tag=x&limit=2" {
				_, err := p.db().ExecContext(t.Context(), `INSERT INTO link_totals
					WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 99)
					SELECT 1000 + 100 * a.i + b.i, 1, 9999, 0, 0, 0 FROM n a, n b`)
				require.NoError(t, err)
			}
			var got []string
			for cursor, more := "", true; more; more = cursor != "" {
				var codes []string
				codes, cursor = p.list("sort=clicks&" + query + "&cursor=" + cursor)
				got = append(got, codes...)
			}
			assert.Equal(t, strings.Fields("old steady tie viral bots idle"), got, query)
		}
		_, newest := p.list("limit=1")
		assert.Equal(t, "cursor_invalid", p.problemCode("GET", "/links?sort=clicks&cursor="+newest, nil))
	})
}

func TestStatisticsExportAsOneTable(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	s := p.newClickSender()
	l := p.link("POST", "", fields{"url": anyURL})
	at := time.Date(2026, 3, 10, 20, 0, 0, 0, time.UTC)
	s.click(l, at, 2, labels{wire.Channel: "=1+1", wire.City: "长春\tJilin\tCN"})
	s.click(l, at, 1, labels{wire.Bot: "head"})
	s.flush()

	const query = "stats.csv?from=2026-03-10&to=2026-03-11&time_zone=Asia/Shanghai"
	rows := p.getCSV("/links/" + l.ID + "/" + query)
	assert.Equal(t, [][]string{
		{"by", "value", "within", "clicks", "bots", "visitors"},
		{"total", "2026-03-10T00:00:00+08:00/2026-03-12T00:00:00+08:00", "Asia/Shanghai", "2", "1", "2"},
		{"day", "2026-03-10", "UTC+08:00", "0", "0", ""},
		{"day", "2026-03-11", "UTC+08:00", "2", "1", ""},
		{"country", "Unknown", "", "2", "", ""},
	}, rows[:5])
	assert.Subset(t, rows, [][]string{
		{"city", "长春", "Jilin, CN", "2", "", ""},
		{"channel", "'=1+1", "", "2", "", ""},
		{"bot", "head", "", "", "1", ""},
	})
	assert.Contains(t, rows, []string{"target", "https://example.com/", "", "2", "", ""})
	rows = slices.DeleteFunc(rows, func(row []string) bool { return row[0] == "target" })
	assert.Equal(t, append(rows, []string{"link", l.ShortURL, "", "2", "", ""}), p.getCSV("/"+query))
}

func TestATimeIsWidenedToWhatAgedClicksCanBeToldApartBy(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	s := p.newClickSender()
	l := p.link("POST", "", fields{"url": anyURL})
	hour := time.Now().UTC().AddDate(0, 0, -5).Truncate(time.Hour)
	day := time.Date(2024, 3, 10, 0, 0, 0, 0, time.UTC)
	s.click(l, hour.Add(10*time.Minute), 7, labels{})
	s.click(l, day.Add(20*time.Hour), 3, labels{})
	s.flushAndRollUp()

	quarter := p.stats(
		"/stats?from=" + hour.Add(5*time.Minute).
			Format(time.RFC3339) +
			"&to=" + hour.Add(12*time.Minute).
			Format(time.RFC3339),
	)
	assert.Equal(
		t,
		[]any{int64(7), hour, hour.Add(15 * time.Minute), false},
		[]any{quarter.Clicks, quarter.From, quarter.To, quarter.Estimated},
	)
	old := p.stats("/stats?from=2024-03-10T18:00:00Z&to=2024-03-10T23:00:00Z")
	assert.Equal(
		t,
		[]any{int64(3), day, day.AddDate(0, 0, 1), false},
		[]any{old.Clicks, old.From, old.To, old.Estimated},
	)
	assert.True(t, p.stats("/stats?from=2024-03-11&to=2024-03-11&time_zone=Asia/Shanghai").Estimated)
}

func TestDeletedTopLinksMakeRoomInTheTopList(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	s := p.newClickSender()
	links, err := p.CreateMany(t.Context(), 31, func(int) fields { return fields{"url": anyURL} })
	require.NoError(t, err)
	s.click(links[0], time.Now(), 1, labels{})
	for _, spam := range links[1:] {
		s.click(spam, time.Now(), 9, labels{})
		p.link("DELETE", "/"+spam.ID, nil)
	}
	s.flush()
	assert.Equal(t, []string{links[0].Code}, p.rankedCodes("top"))
}
