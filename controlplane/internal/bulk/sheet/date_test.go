package sheet_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
)

// parseColumn reads the last of a column's dates, in Shanghai.
func parseColumn(usual sheet.Order, dates ...string) (string, error) {
	var column sheet.DateColumn
	for i, text := range dates {
		column.See(i+1, text)
	}
	order, err := column.Order(usual)
	date, _ := sheet.ParseDate(dates[len(dates)-1])
	if t, ok := date.In(order, time.FixedZone("", 8*3600)); ok {
		return t.UTC().Format(time.RFC3339Nano), err
	}
	return "", err
}

func TestTheUsualSpellingsOfADateAreOneDate(t *testing.T) {
	for want, spellings := range map[string]string{
		"2031-03-13T16:00:00Z": "2031-03-14|2031/3/14|2031.03.14|20310314|2031年3月14日|２０３１／３／１４|" +
			"2031年3月14日 星期五|14/3/2031|3/14/2031|14.03.2031|3/14/31|" +
			"14-Mar-31|14 March 2031|Mar 14, 2031|Friday, March 14th, 2031|47921|2031-03-13 24:00|3/14/2031 12:00 AM",
		"2031-03-14T10:30:00Z": "2031-03-14 18:30|2031/3/14 18:30:00|2031-03-14T18:30|2031-03-14T10:30:00Z|" +
			"2031-03-14T10:30:00.000Z|2031-03-14T19:30:00+0900|" +
			"2031-03-14 10:30:00 +0000 UTC|2031-03-14 05:30:00-05|Fri, 14 Mar 2031 10:30:00 GMT|" +
			"3/14/2031 6:30 PM|March 14, 2031 at 6:30 p.m.|" +
			"2031年3月14日 18时30分|2031/3/14 下午6:30|2031年3月14日18点30分00秒|20310314183000|20310314T103000Z|" +
			"47921.7708333333|1931250600|1931250600000|" +
			"2031-03-14 19:30 (UTC+9)|Fri Mar 14 2031 18:30:00 GMT+0800 (China Standard Time)",
		"2031-03-14T10:30:00.25Z": "2031-03-14 18:30:00.250",
		"":                        "soon|2031-02-30|14/14/2031|2031-03|2031-03-14 25:00|2031-03-14 10:61|2031-03-14 10:30 CST|12|2031-14-03",
	} {
		for text := range strings.SplitSeq(spellings, "|") {
			got, err := parseColumn("", text)
			require.NoError(t, err, text)
			assert.Equal(t, want, got, text)
		}
	}
}

func TestADateWithTwoReadingsIsSettledOrRefused(t *testing.T) {
	const march, april = "2031-03-03T16:00:00Z", "2031-04-02T16:00:00Z"
	for _, c := range []struct {
		usual       sheet.Order
		dates, want string
	}{
		{"", "25/12/2030 3/4/2031", april},
		{"", "12/25/2030 soon 2030-01-02 3/4/2031", march},
		{sheet.MonthFirst, "3/4/2031", march},
		{sheet.MonthFirst, "25/12/2030 3/4/2031", april},
		{"", "3/3/2031 3/4/2031", `"3/4/2031" on line 2 can be read in two ways`},
		{"", "30/12/13", "two ways"},
		{"", "12/25/2030 25/12/2030", "more than one order"},
	} {
		got, err := parseColumn(c.usual, strings.Fields(c.dates)...)
		if err != nil {
			got = err.Error()
		}
		assert.Contains(t, got, c.want, c.dates)
	}
}
