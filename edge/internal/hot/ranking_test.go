package hot

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// traffic drives a ranking on a clock of its own.
type traffic struct {
	*Ranking
	now time.Time
}

func newTraffic(size int) *traffic {
	now := time.Unix(0, 0)
	return &traffic{NewRanking(size, now), now}
}

// visit gives each of n links with the prefix some visits.
func (tr *traffic) visit(prefix string, n, visits int) {
	for i := range n * visits {
		tr.Count(fmt.Append(nil, prefix, i%n))
	}
}

// tick makes the planned moves, and returns how many there were.
func (tr *traffic) tick() int {
	tr.now = tr.now.Add(250 * time.Millisecond)
	promotions := tr.Plan(tr.now, Limits{Promotions: 2000, Swaps: 2000})
	for _, m := range promotions {
		if m.Out != "" {
			tr.RemoveMember(m.Out)
		}
		tr.SetMember(m.In, 100)
	}
	return len(promotions)
}

func (tr *traffic) has(key string) bool { return tr.entries[key] != nil && tr.entries[key].member }

func TestAViralLinkEntersAFullSetInTheMiddleOfABlast(t *testing.T) {
	tr := newTraffic(1000)
	for range 100 {
		tr.visit("steady", 1000, 1)
		tr.tick()
	}
	require.Len(t, tr.members, 1000)

	for round := range 4 { // The four rounds take one second.
		tr.visit("steady", 1000, 1)
		tr.visit(fmt.Sprint("once", round, "-"), 30_000, 1)
		tr.visit("viral", 1, 25)
		tr.tick()
	}
	assert.True(t, tr.has("viral0"))
	assert.Len(t, tr.members, 1000)
	assert.LessOrEqual(t, len(tr.entries), 1000+minTracked)
}

func TestTheSetFollowsTrafficAndThenRests(t *testing.T) {
	tr := newTraffic(100)
	for range 4 * 3600 { // This is long enough for the weights to be scaled back.
		tr.visit("old", 100, 1)
		tr.tick()
	}
	promotions := 0
	for range 4 * 15 {
		tr.visit("new", 100, 1)
		promotions += tr.tick()
	}
	assert.Equal(t, 100, promotions)
	assert.True(t, tr.has("new0"))
	assert.False(t, tr.has("old0"))

	for range 4 * 60 {
		tr.visit("old", 100, 1)
		tr.visit("new", 100, 1)
		require.Zero(t, tr.tick(), "equals do not swap")
	}
}

func TestRankingSurvivesALongSleep(t *testing.T) {
	tr := newTraffic(1)
	tr.visit("before", 1, 1000)
	tr.tick()
	tr.now = tr.now.Add(365 * 24 * time.Hour)
	tr.tick()
	tr.visit("after", 1, minVisits)
	tr.tick()
	assert.True(t, tr.has("after0"))
}

func TestALimitedPlanSwapsTheStrongestChallengersForTheWeakestMembers(t *testing.T) {
	tr := newTraffic(10)
	for i := range 10 {
		tr.visit(fmt.Sprint("member", i, "-"), 1, minVisits+i*7%10)
	}
	tr.tick()
	for i := range 10 {
		tr.visit(fmt.Sprint("new", i, "-"), 1, 100+i*3%10)
	}
	want := []Promotion{{In: "new3-0", Out: "member0-0"}, {In: "new6-0", Out: "member3-0"}}
	assert.Equal(t, want, tr.Plan(tr.now, Limits{Promotions: 5, Swaps: 2}))
}
