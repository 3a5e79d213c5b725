package wire

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/link"
)

func TestABatchOfClicksComesBackWholeOrIsRefused(t *testing.T) {
	b := &ClickBatch{
		LogID: "log", Range: Range{1 << 40, 2 << 40}, Strings: []string{"", "活动", string(make([]byte, 3000)), "x"},
		Links: []ClickedLink{{7, link.Key{Domain: 1, Code: "a"}, "https://example.com/"}},
		Clicks: []Click{
			{
				Offset:     1 << 40,
				Time:       2000,
				Visitor:    1 << 63,
				Network:    5,
				Dimensions: [NumDimensions]uint16{Channel: 1, UserAgent: 2},
			},
			{Offset: 1<<40 + 300, Time: 1900, Dimensions: [NumDimensions]uint16{Bot: 3}},
		},
	}
	back, err := DecodeClicks(b.Encode())
	require.NoError(t, err)
	assert.Equal(t, b, back)

	plain, err := s2.Decode(nil, b.Encode())
	require.NoError(t, err)
	for i := range plain {
		_, err := DecodeClicks(s2.Encode(nil, plain[:i]))
		require.Error(t, err, "cut off at %d", i)

		// What gets through must at least be safe to use.
		plain[i] ^= 0x55
		if changed, err := DecodeClicks(s2.Encode(nil, plain)); err == nil {
			for _, c := range changed.Clicks {
				require.Less(t, int(c.Link), len(changed.Links))
				require.Less(t, int(slices.Max(c.Dimensions[:])), len(changed.Strings))
			}
		}
		plain[i] ^= 0x55
	}
}

func TestRangesAdmitEachClickOnceInAnyOrder(t *testing.T) {
	const size = 200
	random := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		var (
			ranges   Ranges
			admitted [size]int
		)
		for ranges.FirstUncovered(0) < size {
			from := random.Int64N(size+20) - 20
			b := &ClickBatch{Range: Range{max(from, 0), min(max(from+random.Int64N(40), 0), size)}}
			for offset := b.From; offset < b.To; offset++ {
				b.Clicks = append(b.Clicks, Click{Offset: offset})
			}
			var fresh *ClickBatch
			ranges, fresh = ranges.AddBatch(b)
			require.Len(t, b.Clicks, int(b.To-b.From), "the batch itself is left as it was")
			for _, c := range fresh.Clicks {
				admitted[c.Offset]++
			}
		}
		require.Equal(t, slices.Repeat([]int{1}, size), admitted[:])
		require.Equal(t, Ranges{{0, size}}, ranges)
	}
}
