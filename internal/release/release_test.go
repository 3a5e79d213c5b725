package release

import (
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheVersionNamesTheCommitOnce(t *testing.T) {
	for version, want := range map[string]string{
		"v1.2.0": "v1.2.0 (0123456789ab)",
		"v0.0.0-20260101000000-0123456789ab+dirty": "v0.0.0-20260101000000-0123456789ab+dirty",
	} {
		build := &debug.BuildInfo{Main: debug.Module{Version: version}, Settings: []debug.BuildSetting{
			{Key: "vcs", Value: "git"},
			{Key: "vcs.revision", Value: "0123456789abcdef0123456789abcdef01234567"},
		}}
		assert.Equal(t, want, formatVersion(build))
	}
}
