package store

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestALargeIndexKeepsItsEntriesWhenItGrows(t *testing.T) {
	const links = 3 * (2 * releaseBytes / slotBytes) / 4
	hashOf := func(at cell) uint32 { return uint32(at) * 2654435761 }
	x, err := newIndex(1, links)
	require.NoError(t, err)
	defer x.free()
	for at := cell(1); at <= links; at++ {
		x.insert(hashOf(at), at)
	}
	larger, err := x.grown(1)
	require.NoError(t, err)
	defer larger.free()
	require.Equal(t, 2*x.size(), larger.size())
	for at := cell(1); at <= links; at++ {
		require.True(t, slices.Contains(slices.Collect(larger.cells(hashOf(at))), at))
	}
}
