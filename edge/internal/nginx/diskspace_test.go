package nginx

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/edgelink/edgelink/internal/datadir"
)

func TestNothingIsCachedOnADiskWithoutRoom(t *testing.T) {
	dir := t.TempDir()
	assert.True(t, datadir.HasRoom(dir, 1, minFreeFiles))
	assert.False(t, datadir.HasRoom(dir, 1<<62, 1))
	assert.False(t, datadir.HasRoom(dir+"/gone", 1, 1))
	assert.False(t, new(Process).CanCache(), "before the first check")
}
