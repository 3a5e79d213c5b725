package controlplane_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestStatisticsOfSeveralTagsCountTheLinksThatHaveAll(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		made := p.taggedLinks()
		s := p.newClickSender()
		click := func(at time.Time) {
			for i, clicks := range []int{1, 10, 100} {
				s.click(made[i], at, clicks, labels{})
			}
		}
		click(time.Now().AddDate(0, 0, -9))
		s.flushAndRollUp()
		click(time.Now())
		s.flush()

		assert.EqualValues(t, 20, p.stats("/stats?tag=spam&tag=old").Clicks)
		assert.EqualValues(t, 10, p.stats("/stats?tag=spam&tag=old&last=2d").Clicks)
		assert.EqualValues(t, 22, p.stats("/stats?tag=spam&tag=spam").Clicks)
		assert.Zero(t, p.stats("/stats?tag=spam&tag=none").Clicks)
		assert.Equal(t, []string{"both"}, p.rankedCodes("top?tag=old&tag=spam&from=2020-01-01"))
		assert.Equal(t, []string{"both"}, p.rankedCodes("rising?tag=old&tag=spam"))
		assert.Len(t, p.getCSV("/clicks.csv?tag=spam&tag=old"), 1+20)

		page := p.newUserTab("ana@example.com", "user", "viewer").open("/w/1/stats?tag=spam&tag=old").requireOK()
		assert.Equal(t, "Statistics of spam + old", page.text("h1"))
		assert.Contains(t, page.page.Find(`a[href*="stats.csv"]`).AttrOr("href", ""), "tag=spam&tag=old")
	})
}
