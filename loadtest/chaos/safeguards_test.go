package main

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/edgelink/edgelink/loadtest/history"
)

func TestEachPromiseHasASafeguardThatIsStillInTheCode(t *testing.T) {
	t.Chdir("../..")
	var kept []history.Promise
	for name, s := range safeguards {
		kept = append(kept, s.keeps)
		for _, e := range s.edits {
			assert.NoError(t, e.apply(e.file, filepath.Join(t.TempDir(), "changed")), name)
		}
	}
	assert.Subset(t, kept, history.Promises)
}
