package imports

import (
	"hash/maphash"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/edgelink/edgelink/controlplane/internal/bulk/columns"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
)

func TestARowIsTheSameHoweverAZeroDateIsShown(t *testing.T) {
	index := &rowIndex{seed: maphash.MakeSeed()}
	hash := func(date string) uint64 {
		return index.hash(new(columns.Layout), sheet.Row{Cells: []string{"example.com", date}}, 0)
	}
	assert.Equal(t, hash("1900-01-00 00:00:00"), hash("1899-12-30 00:00:00"))
	assert.Equal(t, hash("1900-01-00 00:00:00"), hash("1904-01-01 00:00:00"))
	assert.NotEqual(t, hash("1990-01-01 00:00:00"), hash("1990-01-02 00:00:00"))
}
