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
	w := newWorld(t)
	client := w.redis()
	links := w.createMany(5)
	edited := links[0]
	disabled := links[1]
	deleted := links[2]
	revived := links[3]
	untouched := links[4]
	revived = w.write("POST", "", fields{"url": revived.URL, "code": "revived"})
	w.write("DELETE", "/"+revived.ID, nil)
	w.awaitInRedis(client, w.create("https://example.com/marker"))
	require.NoError(t, client.Save(t.Context()).Err())

	edited = w.write("PATCH", "/"+edited.ID, fields{"url": "https://example.com/new"})
	w.write("POST", "/"+disabled.ID+"/disable", nil)
	w.write("DELETE", "/"+deleted.ID, nil)
	revived = w.write("POST", "", fields{"url": "https://example.com/again", "code": "revived"})
	w.awaitInRedis(client, revived)

	// Nothing repairs Redis for now, and each edge meets the old values anew.
	w.restartControl("--redis=")
	w.edges[1].Stop()
	w.start(w.edges[1].Process)
	w.awaitTiers(w.edges[1])
	goBack := func() {
		w.Redis.Kill()
		w.start(w.Redis.Process)
		_, value := w.inRedis(client, edited.Code)
		require.Contains(t, value, links[0].URL)
	}
	goBack()
	w.join("joins-now")
	for _, e := range w.edges {
		goBack()
		assert.Equal(t, edited.URL, w.visit(e, edited.Code).Location(), e.Name)
		assert.Equal(t, 410, w.visit(e, disabled.Code).Status, e.Name)
		assert.Equal(t, 404, w.visit(e, deleted.Code).Status, e.Name)
		assert.Equal(t, revived.URL, w.visit(e, revived.Code).Location(), e.Name)
		assert.Equal(t, "redis", w.visit(e, untouched.Code).Tier(), "what is still true is still used")
	}

	goBack()
	w.restartControl()
	w.awaitInRedis(client, edited)
}

func TestRedisEntriesLastAWeekAndAreRenewedByUse(t *testing.T) {
	w := newWorld(t)
	client := w.redis()
	links := w.createMany(20)
	w.awaitInRedis(client, links[19])
	lifetime := func(code string) time.Duration {
		key, _ := w.inRedis(client, code)
		return client.TTL(t.Context(), key).Val()
	}
	hours := map[int]bool{}
	for _, l := range links {
		assert.InDelta(t, 7*24, lifetime(l.Code).Hours(), 12.1)
		hours[int(lifetime(l.Code).Hours())] = true
	}
	assert.Greater(t, len(hours), 3, "lifetimes are spread out")

	key, _ := w.inRedis(client, links[0].Code)
	require.NoError(t, client.Expire(t.Context(), key, time.Hour).Err())
	assert.Equal(t, "redis", w.visit(w.edges[0], links[0].Code).Tier())
	assert.Greater(t, lifetime(links[0].Code), 6*24*time.Hour)

	// An edge writes back what Redis has lost.
	require.NoError(t, client.FlushAll(t.Context()).Err())
	assert.Equal(t, "db", w.visit(w.edges[0], links[1].Code).Tier())
	w.awaitInRedis(client, links[1])
	assert.Equal(t, "redis", w.visit(w.edges[1], links[1].Code).Tier())
}

func TestWritesSucceedWhileRedisIsDownAndRedisCatchesUp(t *testing.T) {
	w := newWorld(t)
	w.Redis.Stop()
	links := w.createMany(2500)
	edited := w.write("PATCH", "/"+links[0].ID, fields{"url": "https://example.com/new"})
	w.expect(edited.Code, 302, edited.URL)

	w.start(w.Redis.Process)
	w.awaitInRedis(w.redis(), edited)
	w.awaitInRedis(w.redis(), links[1200])
}

func TestAHungRedisIsLeftAlone(t *testing.T) {
	w := newWorld(t)
	e := w.edges[0]
	links := w.createMany(600)
	w.Redis.Freeze()
	w.inParallel(500, 8, func(i int) error {
		r, err := e.Visit(t.Context(), links[i].Code)
		if err == nil && r.Location() != links[i].URL {
			err = fmt.Errorf("/%s: status %d", links[i].Code, r.Status)
		}
		return err
	})
	assert.Less(t, w.status(e).RedisLookups, int64(100), "the breaker has opened")

	w.Redis.Thaw()
	w.eventually("Redis is used again", func() bool {
		w.visit(e, w.create("https://example.com/").Code)
		return strings.Contains(e.Log(), "look-ups work again")
	})
}
