package wire_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/bits-and-blooms/bloom/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/wire"
)

func readSnapshot(data []byte) (wire.Snapshot, error) {
	return wire.ReadSnapshot(bytes.NewReader(data), int64(len(data)))
}

func TestASnapshotComesBackWholeOrNotAtAll(t *testing.T) {
	want := wire.Snapshot{Epoch: "EPOCH", Seq: 1 << 40, Filter: bloom.NewWithEstimates(100, 0.01).AddString("1/promo")}
	data, err := want.Encode()
	require.NoError(t, err)
	got, err := readSnapshot(data)
	require.NoError(t, err)
	assert.Equal(t, want, got)

	for i := range data {
		flipped := slices.Clone(data)
		flipped[i] ^= 1
		_, err := readSnapshot(flipped)
		require.Error(t, err, "byte %d flipped", i)
		_, err = readSnapshot(data[:i])
		require.Error(t, err, "cut at %d", i)
	}
}
