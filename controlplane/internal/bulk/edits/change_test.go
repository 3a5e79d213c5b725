package edits

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/internal/problem"
)

func TestAnInvalidTagToRemoveRefusesTheWholeEdit(t *testing.T) {
	edit := &bulk.Edit{All: true, Disabled: new(true), RemoveTags: []string{"two\nlines"}}
	err := normalize(edit, accounts.SystemActor("test"), time.UTC)
	assert.Equal(t, "tag_invalid", problem.Code(err))
}
