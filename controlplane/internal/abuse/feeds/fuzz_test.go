package feeds

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzAFeedHasEntriesThatCanBeFoundOrIsRefusedWithACause(f *testing.F) {
	f.Add(urlhaus)
	f.Add("0.0.0.0 spam.example # ads\r\nhttps://docs.example/d/evil\n例子.中国")
	f.Fuzz(func(t *testing.T, feed string) {
		list, err := Read(strings.NewReader(feed))
		if err != nil {
			require.ErrorContains(t, err, "feed")
			return
		}
		require.Positive(t, list.Entries)
		require.GreaterOrEqual(t, len(list.Set), list.Entries)
		require.True(t, slices.IsSorted(list.Set))
	})
}
