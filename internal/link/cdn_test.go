package link

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestNoCopyInACDNOutlivesItsLink(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	cdn := CDN{Provider: Varnish, TTLSeconds: 60}
	for left := time.Second; left < 2*time.Minute; left += 500 * time.Millisecond {
		end := now.Add(left)
		a := cdn.AllowCaching(
			Key{1, "a"},
			Answer{Status: 301, Location: "https://example.com/", MaxAge: 90, Until: end},
			now,
		)
		assert.Equal(t, left > 62*time.Second, a.CDNHeaders != nil, "with %s left", left)
		if a.CDNHeaders != nil {
			assert.True(t, a.Until.Add(cdn.TTL()).Before(end), "the last copy is handed out in time")
			assert.Zero(t, a.MaxAge)
		}
	}
}

func TestTagsTellCodesApartThatDifferInCase(t *testing.T) {
	assert.False(t, strings.EqualFold(Key{1, "abc"}.CacheTag(), Key{1, "abC"}.CacheTag()))
	assert.NotEqual(t, Key{1, "abc"}.CacheTag(), Key{2, "abc"}.CacheTag())
}
