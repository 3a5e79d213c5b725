package missedcodes

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/wire"
)

func TestAFrequentCodeOutlastsAFloodOfGuesses(t *testing.T) {
	var c Counter
	var visitors sync.WaitGroup
	for visitor := range 4 {
		visitors.Go(func() {
			for i := range 10_000 {
				c.Count(link.Key{Domain: 1, Code: fmt.Sprint(visitor, "-", i)})
				if i%50 == 0 {
					c.Count(link.Key{Domain: 1, Code: "sprnig"})
				}
			}
		})
	}
	c.Count(link.Key{Domain: 2, Code: "quiet"})
	visitors.Wait()

	codes := c.Take()
	require.LessOrEqual(t, len(codes), maxTracked+1)
	assert.Equal(t, "sprnig", codes[0].Code)
	assert.InDelta(t, 700, codes[0].Misses, 105, "of its 800 misses, one is lost for each 201 of all")
	assert.Contains(t, codes, wire.MissedCode{Domain: 2, Code: "quiet", Misses: 1}, "another domain is unaffected")
	assert.Empty(t, c.Take())
}

func TestAReportIsBoundedWhateverTheNumberOfDomains(t *testing.T) {
	var c Counter
	for i := range 3 * wire.MaxMissedCodes {
		c.Count(link.Key{Domain: int64(i % 100), Code: fmt.Sprint(i)})
	}
	assert.Len(t, c.Take(), wire.MaxMissedCodes)
}

func TestOnlyWhatCouldBeABrokenLinkIsListed(t *testing.T) {
	for path, want := range map[string]string{
		"/sprnig": "sprnig", "/sprnig).": "sprnig", "/2025/guide.pdf": "2025/guide.pdf", "/活动": "活动", "/@ana": "@ana",
		"/": "", "/.env": "", "/app/.git/config": "", "/wp-admin/": "", "/index.PHP/x": "", "/main.js": "",
		"/-/x": "", "/.well-known/x": "", "/apple-touch-icon.png": "", "/leave/ana@example.com": "",
		"/" + strings.Repeat("t", 101): "",
	} {
		code, worthListing := CodeOf(path)
		assert.Equal(t, want, code, path)
		assert.Equal(t, want != "", worthListing, path)
	}
}
