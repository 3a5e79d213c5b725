package rollup

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/wire"
)

// The values are compressed here, or few would get past S2. The sketch's reader is not ours.
func FuzzAnAcceptedRollupCanBeStoredAndReadAgain(f *testing.F) {
	seed := NewInterner().New()
	add(seed, 90, 1, wire.Referrer, "example.org")
	stored, err := seed.Encode()
	require.NoError(f, err)
	f.Add(stored.Series, []byte(seed.interner.scratch))
	f.Fuzz(func(t *testing.T, series, values []byte) {
		taken := NewInterner().New()
		again := NewInterner().New()
		if taken.MergeStored(Stored{series, detailsOf(t, version, values)}) != nil {
			return
		}
		absorb(t, again, taken)
		require.Equal(t, taken.Series.Total(), again.Series.Total())
	})
}
