package hot

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/link"
)

func TestAJournalForgivesOnlyAnUnfinishedLastLine(t *testing.T) {
	key := link.Key{Domain: 1, Code: "活动"}
	deltas := []delta{
		{
			Position: position(1),
			Domains:  link.Domains{{ID: 1, Host: "sho.rt"}},
			Put:      []link.Record{{Key: key, ID: 1, URL: "https://example.com/"}},
		},
		{Position: position(2), Drop: []link.Key{key}},
	}
	j := journal{path: filepath.Join(t.TempDir(), "hot-set")}
	require.NoError(t, j.rewrite(deltas[0]))
	require.NoError(t, j.append(deltas[1]))
	j.close()
	data, err := os.ReadFile(j.path)
	require.NoError(t, err)
	read := func(data []byte) ([]delta, error) {
		require.NoError(t, os.WriteFile(j.path, data, 0o600))
		return readJournal(j.path)
	}

	got, err := read(data)
	require.NoError(t, err)
	assert.Equal(t, deltas, got)
	for end := j.snapshotSize; end < len(data); end++ {
		got, err := read(data[:end])
		require.NoError(t, err)
		require.Equal(t, deltas[:1], got)
	}
	for i := range len(data) - 1 {
		flipped := slices.Clone(data)
		flipped[i] ^= 1
		_, err := read(flipped)
		require.Error(t, err, "byte %d flipped", i)
	}
}
