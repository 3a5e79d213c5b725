package wire

import (
	"encoding/hex"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/packed"
)

// releasedBatch was written by the first release. Streams, databases and backups hold such bytes.
const releasedBatch = "e401f0bd02036c6f67c801880e00010e0206e6b4bbe58aa81468747470733a2f2f6578616d706c652e636f6d2f0d" +
	"0002434e084a696c696e09434e124368616e676368756e094a696c696e09434e0b6578616d706c652e6f7267066d" +
	"6f62696c6503694f53065361666172690657654368617406e79fade4bfa105746f6b796f07707265766965770b4d" +
	"6f7a696c6c612f352e301803c801f4b5d18f9b67157c4a7fb979379e0a000102030405060708090a000cd804cca5" +
	"07efcdab90785634120032010010d80400030015000a040b00"

func TestABatchOfTheFirstReleaseIsReadWhole(t *testing.T) {
	data, err := hex.DecodeString(releasedBatch)
	require.NoError(t, err)
	b, err := DecodeClicks(data)
	require.NoError(t, err)
	assert.Equal(t, &ClickBatch{
		LogID: "log", Range: Range{100, 900},
		Links: []ClickedLink{{7, link.Key{Domain: 1, Code: "活动"}, "https://example.com/"}},
		Strings: []string{
			"", "CN", "Jilin\tCN", "Changchun\tJilin\tCN", "example.org", "mobile", "iOS", "Safari", "WeChat", "短信",
			"tokyo", "preview", "Mozilla/5.0",
		},
		Clicks: []Click{
			{
				Offset:  100,
				Time:    1773166800250,
				Visitor: 0x9e3779b97f4a7c15,
				Network: 5,
				Dimensions: [NumDimensions]uint16{
					Country:   1,
					Region:    2,
					City:      3,
					Referrer:  4,
					Device:    5,
					OS:        6,
					Browser:   7,
					App:       8,
					Channel:   9,
					Edge:      10,
					UserAgent: 12,
				},
			},
			{Offset: 400, Time: 1773166860000, Visitor: 0x1234567890abcdef},
			{Offset: 700, Time: 1773166860000, Visitor: 3, Dimensions: [NumDimensions]uint16{Bot: 11}},
		},
	}, b)
}

// batchOf returns one click, as a release with that version and number of labels writes it. Each label is "x".
func batchOf(version int64, numDimensions Dimension) []byte {
	var w packed.Writer
	w.Int(version)
	w.Text("log")
	for _, fromToProbe := range []int64{0, 1, 0} {
		w.Int(fromToProbe)
	}
	w.Len(1)
	w.Int(7)
	w.Int(1)
	w.Text("code")
	w.Text("https://example.com/")
	w.Len(2)
	w.Text("")
	w.Text("x")
	w.Int(int64(numDimensions))
	w.Len(1)
	w.Int(0)
	w.Int(1000)
	w.Fixed64(1)
	w.Int(0)
	w.Len(0)
	for range numDimensions {
		w.Len(1)
	}
	return s2.Encode(nil, w)
}

func TestABatchMayHaveFewerLabelsAndOneWithMoreIsNewer(t *testing.T) {
	older, err := DecodeClicks(batchOf(clicksVersion, NumDimensions-1))
	require.NoError(t, err)
	assert.Equal(t, "x", older.Value(&older.Clicks[0], NumDimensions-2))
	assert.Empty(t, older.Value(&older.Clicks[0], NumDimensions-1))

	newerBatches := [][]byte{
		batchOf(clicksVersion, NumDimensions+1),
		batchOf(clicksVersion, 100),
		batchOf(clicksVersion+1, 0),
	}
	for _, newer := range newerBatches {
		_, err := DecodeClicks(newer)
		require.ErrorIs(t, err, packed.ErrNewer)
		require.NotErrorIs(t, err, packed.ErrDamaged)
	}
	for _, damaged := range [][]byte{nil, []byte("junk"), batchOf(0, NumDimensions), batchOf(clicksVersion, -1)} {
		_, err := DecodeClicks(damaged)
		require.ErrorIs(t, err, packed.ErrDamaged)
	}
}
