package quarantine

import (
	"io"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/packed"
)

func TestIsolateDoesEachGoodItemOnceAndInOrder(t *testing.T) {
	var done, bad []int
	work := func(items []int) error {
		if slices.Contains(items, 2) {
			panic("a bug")
		}
		if slices.Contains(items, 7) {
			return packed.ErrDamaged
		}
		done = append(done, items...)
		return nil
	}
	setAside := func(item int, _ error) error {
		bad = append(bad, item)
		return nil
	}
	require.NoError(t, Isolate([]int{1, 2, 3, 4, 5, 6, 7}, work, setAside))
	assert.Equal(t, []int{1, 3, 4, 5, 6}, done)
	assert.Equal(t, []int{2, 7}, bad)
}

func TestIsolateBlamesNoItemForAnOutageOrANewerFormat(t *testing.T) {
	for _, cause := range []error{io.ErrUnexpectedEOF, packed.ErrNewer} {
		setAside := func(int, error) error {
			t.Error("an item was set aside")
			return nil
		}
		require.ErrorIs(t, Isolate([]int{1, 2}, func([]int) error { return cause }, setAside), cause)
	}
}
