package rollup

import (
	"encoding/hex"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/packed"
	"github.com/edgelink/edgelink/internal/wire"
)

// These were written by the first release, for two people and a bot. Databases and backups hold such bytes.
const (
	releasedSeries  = "0298c2971c0200020202"
	releasedDetails = "029001b201740d0001077072657669657702000202434e020000020002084a696c696e09110f28124368616e6763" +
		"68756e093619002c0b6578616d706c652e6f7267092b18066d6f62696c6509380c03694f530d1714536166617269" +
		"090018065765436861740d1a14e79fade4bfa109001405746f6b796f050c5c011468747470733a2f2f6578616d70" +
		"6c652e636f6d2f04001c020f0001000000020048d1580278dde6000000000000000000000000"
)

func released(t *testing.T) Stored {
	series, err := hex.DecodeString(releasedSeries)
	require.NoError(t, err)
	details, err := hex.DecodeString(releasedDetails)
	require.NoError(t, err)
	return Stored{series, details}
}

func TestARollupOfTheFirstReleaseIsReadWhole(t *testing.T) {
	read := NewInterner().New()
	rewritten := NewInterner().New()
	require.NoError(t, read.MergeStored(released(t)))
	absorb(t, rewritten, read)
	for _, rollup := range []*Rollup{read, rewritten} {
		assert.Equal(t, Series{29552780: {Clicks: 1}, 29552781: {Clicks: 1, Bots: 1}}, rollup.Series)
		assert.Equal(t, int64(2), rollup.Visitors())
		for d, value := range map[Dimension]string{
			Country: "CN", Referrer: "example.org", Device: "mobile", OS: "iOS", Browser: "Safari", App: "WeChat",
			Channel: "短信", Edge: "tokyo", BotKind: "preview",
		} {
			assert.Contains(t, rollup.Shares(d, 10), Share{Value: value, Count: 1})
		}
		assert.Contains(t, rollup.Shares(Region, 10), Share{"Jilin", "CN", 1})
		assert.Contains(t, rollup.Shares(City, 10), Share{"Changchun", "Jilin, CN", 1})
		assert.Equal(t, []Share{{Value: "https://example.com/", Count: 2}}, rollup.Shares(Target, 10))
		for _, d := range Breakdowns {
			assert.Equal(t, int64(2), sum(rollup.Shares(d, 10)), d)
		}
	}
}

func detailsOf(t *testing.T, version int64, values []byte) []byte {
	sketch, err := NewInterner().New().visitors.MarshalBinary()
	require.NoError(t, err)
	var details packed.Writer
	details.Int(version)
	details.Bytes(s2.Encode(nil, values))
	details.Bytes(sketch)
	return details
}

// storedWith returns three clicks as a release with that version and number of dimensions stores them.
func storedWith(t *testing.T, version int64, dimensions int) Stored {
	var values packed.Writer
	values.Len(dimensions)
	for range dimensions {
		values.Len(1)
		values.Text("old")
		values.Int(3)
		values.Int(0)
	}
	return Stored{Series{0: {Clicks: 3}}.encode(), detailsOf(t, version, values)}
}

func TestClicksFromBeforeADimensionHaveNoValueInIt(t *testing.T) {
	merged := NewInterner().New()
	rewritten := NewInterner().New()
	add(merged, 0, 1, wire.Edge, "tokyo")
	require.NoError(t, merged.MergeStored(storedWith(t, version, int(Edge))))
	absorb(t, rewritten, merged)
	assert.Equal(t, []Share{{Value: unknown, Count: 3}, {Value: "tokyo", Count: 1}}, rewritten.Shares(Edge, 10))
	assert.Contains(t, rewritten.Shares(Channel, 10), Share{Value: "old", Count: 3})
}

func TestARollupThatIsNewerOrDamagedIsToldApartAndAddsNothing(t *testing.T) {
	refuse := func(stored Stored, want error) {
		t.Helper()
		into := NewInterner().New()
		require.ErrorIs(t, into.MergeStored(stored), want)
		require.Empty(t, into.Series)
		require.Empty(t, into.entries)
		require.Zero(t, into.visitors.Estimate())
	}
	refuse(storedWith(t, version+1, len(dimensions)), packed.ErrNewer)
	refuse(storedWith(t, version, len(dimensions)+1), packed.ErrNewer)

	whole := released(t)
	refuse(Stored{whole.Series, []byte("junk")}, packed.ErrDamaged) // Its first byte reads as version 53.
	for end := range whole.Details {
		refuse(Stored{whole.Series, whole.Details[:end]}, packed.ErrDamaged)
	}
	for end := range whole.Series {
		refuse(Stored{whole.Series[:end], whole.Details}, packed.ErrDamaged)
	}
}
