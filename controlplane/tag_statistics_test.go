package controlplane_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestStatisticsOfSeveralTagsCountTheLinksThatHaveAll(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		made := p.taggedLinks()
		s := p.sender()
		click := func(at time.Time) {
			for i, clicks := range []int{1, 10, 100} {
				s.click(made[i], at, clicks, labels{})
			}
		}
		click(time.Now().AddDate(0, 0, -9))
		s.settle()
		click(time.Now())
		s.ship()

		assert.EqualValues(t, 20, p.stats("/stats?tag=spam&tag=old").Clicks)
		assert.EqualValues(t, 10, p.stats("/stats?tag=spam&tag=old&last=2d").Clicks)
		assert.EqualValues(t, 22, p.stats("/stats?tag=spam&tag=spam").Clicks)
		assert.Zero(t, p.stats("/stats?tag=spam&tag=none").Clicks)
		assert.Equal(t, []string{"both"}, p.ranking("top?tag=old&tag=spam&from=2020-01-01"))
		assert.Equal(t, []string{"both"}, p.ranking("rising?tag=old&tag=spam"))
		assert.Len(t, p.table("/clicks.csv?tag=spam&tag=old"), 1+20)

		page := p.user("ana@example.com", "user", "viewer").open("/w/1/stats?tag=spam&tag=old").done()
		assert.Equal(t, "Statistics of spam + old", page.text("h1"))
		assert.Contains(t, page.page.Find(`a[href*="stats.csv"]`).AttrOr("href", ""), "tag=spam&tag=old")
	})
}
