package console

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane/internal/links"
)

// Saving the editor would empty a field that has no input.
func TestTheEditorHasAnInputForEveryScalarField(t *testing.T) {
	editor, err := os.ReadFile("templates/parts/editor.html")
	require.NoError(t, err)
	var missing []string
	for _, f := range links.ScalarFields() {
		if !strings.Contains(string(editor), `$f.Field "`+f.Name+`"`) {
			missing = append(missing, f.Name)
		}
	}
	assert.Empty(t, missing)
}
