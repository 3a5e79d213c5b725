package rollup

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// Stored rollups refer to dimensions by number.
func TestReleasedDimensionsKeepTheirNumbersAndScopes(t *testing.T) {
	released := strings.Fields("bot country region city referrer device os browser app channel edge target")
	for i, name := range released {
		assert.Equal(t, name, Dimension(i+1).String())
		assert.Equal(t, name == "target", Dimension(i+1).PerLink(), "only the target is per link")
	}
}

func TestEachDimensionHasAUniqueNameThatIsValidAsAColumn(t *testing.T) {
	seen := map[string]bool{}
	for _, d := range After(link) {
		assert.Regexp(t, `^[a-z][a-z_]*$`, d.String())
		assert.False(t, seen[d.String()], d.String())
		assert.NotEmpty(t, dimensions[d].placeholder, d.String())
		seen[d.String()] = true
	}
}

func TestTabsComeGroupByGroupInTheirOrder(t *testing.T) {
	names := TabNames(delivery, sources)
	released := []string{"bot", "edge", "referrer", "channel", "app"}
	names = slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(released, name) })
	assert.Equal(t, released, names)
}
