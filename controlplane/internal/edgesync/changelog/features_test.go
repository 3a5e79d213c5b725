package changelog

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/link"
)

// An older control plane would strip a field that it does not know from every link that it writes. Only a newer schema
// version makes it refuse to run.
func TestEachFeatureHasComeWithAMigration(t *testing.T) {
	addedInSchema := map[int][]string{
		88: firstReleaseFeatures,
		109: strings.Fields(`aliases ignore_case site_pages forward_path rules.fallback_url
			preview preview.title preview.description preview.image`),
	}
	var all []string
	for version, features := range addedInSchema {
		assert.LessOrEqual(t, version, db.NewestVersion())
		all = append(all, features...)
	}
	assert.ElementsMatch(t, link.KnownFeatures(), all, "add a migration with the field, and list both here")
}
