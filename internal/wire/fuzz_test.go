package wire_test

import (
	"crypto/sha256"
	"slices"
	"testing"

	"github.com/bits-and-blooms/bloom/v3"
	"github.com/klauspost/compress/s2"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/wire"
)

// The input is compressed here, or few would get past S2.
func FuzzClicksThatAreTakenAreSafeToUse(f *testing.F) {
	seed := wire.ClickBatch{
		LogID:   "log",
		Range:   wire.Range{To: 900},
		Strings: []string{"", "活动"},
		Links:   []wire.ClickedLink{{ID: 7, Key: link.Key{Domain: 1, Code: "a"}, Target: "https://example.com/"}},
		Clicks: []wire.Click{
			{Time: 2000, Visitor: 9, Network: 5, Dimensions: [wire.NumDimensions]uint16{wire.Channel: 1}},
			{Offset: 300},
		},
	}
	plain, err := s2.Decode(nil, seed.Encode())
	require.NoError(f, err)
	f.Add(plain)
	f.Fuzz(func(t *testing.T, plain []byte) {
		b, err := wire.DecodeClicks(s2.Encode(nil, plain))
		if err != nil {
			return
		}
		for _, c := range b.Clicks {
			require.Less(t, int(c.Link), len(b.Links))
			require.Less(t, int(slices.Max(c.Dimensions[:])), len(b.Strings))
			require.True(t, b.From <= c.Offset && c.Offset < b.To)
		}
		again, err := wire.DecodeClicks(b.Encode())
		require.NoError(t, err)
		require.Equal(t, b, again)
	})
}

func FuzzChangesThatAreTakenHaveWhatTheirKindNeeds(f *testing.F) {
	f.Add(plainjson.Encode(wire.Batch{Version: wire.Version, Epoch: "E", Changes: []wire.Change{
		{
			Seq:  1,
			Kind: wire.LinkAdded,
			Link: &link.Record{Key: link.Key{Domain: 1, Code: "a"}, ID: 1, URL: "https://example.com/"},
		},
		{Seq: 2, Kind: wire.SettingsChanged, Settings: &wire.Settings{}},
	}}))
	f.Add([]byte(`{"changes": [{"kind": "link.changed"}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		b, _ := wire.DecodeBatch(data)
		for _, c := range b.Changes {
			require.False(t, c.Link == nil && (c.Kind == wire.LinkAdded || c.Kind == wire.LinkChanged))
			require.False(t, c.Settings == nil && c.Kind == wire.SettingsChanged)
		}
	})
}

// The input gets its checksum here, or none would get past that.
func FuzzASnapshotThatIsTakenFindsWhatIsAdded(f *testing.F) {
	seed, err := wire.Snapshot{
		Epoch:  "E",
		Seq:    7,
		Filter: bloom.NewWithEstimates(10, 0.01).AddString("1/promo"),
	}.Encode()
	require.NoError(f, err)
	f.Add(seed[:len(seed)-sha256.Size])
	f.Fuzz(func(t *testing.T, body []byte) {
		sum := sha256.Sum256(body)
		if s, err := readSnapshot(slices.Concat(body, sum[:])); err == nil {
			require.LessOrEqual(t, s.Filter.Cap(), uint(8*len(body)))
			require.True(t, s.Filter.AddString("1/new").TestString("1/new"))
		}
	})
}
