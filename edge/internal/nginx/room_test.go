package nginx

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNothingIsCachedOnADiskWithoutRoom(t *testing.T) {
	dir := t.TempDir()
	assert.True(t, hasRoom(dir, 1))
	assert.False(t, hasRoom(dir, 1<<62))
	assert.False(t, hasRoom(dir+"/gone", 1))
	assert.False(t, new(Process).CanCache(), "before the first look")
}
