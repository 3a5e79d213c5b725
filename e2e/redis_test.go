package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRedisComingBackWithOldValuesMisleadsNoEdge(t *testing.T) {
	sys := newDirectSystem(t, hotSetOnly)
	client := sys.redis()
	links := sys.createMany(5)
	edited := links[0]
	disabled := links[1]
	deleted := links[2]
	revived := links[3]
	untouched := links[4]
	revived = sys.write("POST", "", fields{"url": revived.URL, "code": "revived"})
	sys.write("DELETE", "/"+revived.ID, nil)
	sys.awaitInRedis(client, sys.create("https://example.com/marker"))
	require.NoError(t, client.Save(t.Context()).Err())

	edited = sys.write("PATCH", "/"+edited.ID, fields{"url": "https://example.com/new"})
	sys.write("POST", "/"+disabled.ID+"/disable", nil)
	sys.write("DELETE", "/"+deleted.ID, nil)
	revived = sys.write("POST", "", fields{"url": "https://example.com/again", "code": "revived"})
	sys.awaitInRedis(client, revived)

	// The control plane no longer repairs Redis, so each edge reads the stale values again.
	sys.restartControl("--redis=")
	sys.edges[1].Stop()
	sys.start(sys.edges[1].Process)
	sys.awaitTiers(sys.edges[1])
	goBack := func() {
		sys.Redis.Kill()
		sys.start(sys.Redis.Process)
		_, value := sys.inRedis(client, edited.Code)
		require.Contains(t, value, links[0].URL)
	}
	goBack()
	sys.startEdge("joins-now", hotSetOnly)
	for _, e := range sys.edges {
		goBack()
		assert.Equal(t, edited.URL, sys.visit(e, edited.Code).Location(), e.Name)
		assert.Equal(t, 410, sys.visit(e, disabled.Code).Status, e.Name)
		assert.Equal(t, 404, sys.visit(e, deleted.Code).Status, e.Name)
		assert.Equal(t, revived.URL, sys.visit(e, revived.Code).Location(), e.Name)
		assert.Equal(t, "redis", sys.visit(e, untouched.Code).Tier(), "what is still true is still used")
	}

	goBack()
	sys.restartControl()
	sys.awaitInRedis(client, edited)
}

func TestRedisEntriesLastAWeekAndAreRenewedByUse(t *testing.T) {
	sys := newDirectSystem(t, hotSetOnly)
	client := sys.redis()
	links := sys.createMany(20)
	sys.awaitInRedis(client, links[19])
	lifetime := func(code string) time.Duration {
		key, _ := sys.inRedis(client, code)
		return client.TTL(t.Context(), key).Val()
	}
	hours := map[int]bool{}
	for _, l := range links {
		assert.InDelta(t, 7*24, lifetime(l.Code).Hours(), 12.1)
		hours[int(lifetime(l.Code).Hours())] = true
	}
	assert.Greater(t, len(hours), 3, "lifetimes are spread out")

	key, _ := sys.inRedis(client, links[0].Code)
	require.NoError(t, client.Expire(t.Context(), key, time.Hour).Err())
	assert.Equal(t, "redis", sys.visit(sys.edges[0], links[0].Code).Tier())
	assert.Greater(t, lifetime(links[0].Code), 6*24*time.Hour)

	// An edge writes back what Redis has lost.
	require.NoError(t, client.FlushAll(t.Context()).Err())
	assert.Equal(t, "db", sys.visit(sys.edges[0], links[1].Code).Tier())
	sys.awaitInRedis(client, links[1])
	assert.Equal(t, "redis", sys.visit(sys.edges[1], links[1].Code).Tier())
}

func TestWritesSucceedWhileRedisIsDownAndRedisCatchesUp(t *testing.T) {
	sys := newDirectSystem(t, hotSetOnly)
	sys.Redis.Stop()
	links := sys.createMany(2500)
	edited := sys.write("PATCH", "/"+links[0].ID, fields{"url": "https://example.com/new"})
	sys.expect(edited.Code, 302, edited.URL)

	sys.start(sys.Redis.Process)
	sys.awaitInRedis(sys.redis(), edited)
	sys.awaitInRedis(sys.redis(), links[1200])
}

func TestAHungRedisIsLeftAlone(t *testing.T) {
	sys := newDirectSystem(t, hotSetOnly)
	e := sys.edges[0]
	links := sys.createMany(600)
	sys.Redis.Freeze()
	sys.inParallel(500, 8, func(i int) error {
		r, err := e.Visit(t.Context(), links[i].Code)
		if err == nil && r.Location() != links[i].URL {
			err = fmt.Errorf("/%s: status %d", links[i].Code, r.Status)
		}
		return err
	})
	assert.Less(t, sys.status(e).RedisLookups, int64(100), "the breaker has opened")

	sys.Redis.Thaw()
	sys.eventually("Redis is used again", func() bool {
		sys.visit(e, sys.create("https://example.com/").Code)
		return strings.Contains(e.Log(), "look-ups work again")
	})
}
