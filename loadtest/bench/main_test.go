package main

import (
	"testing"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func selectedBy(t *testing.T, args ...string) (names []string, _ error) {
	t.Helper()
	var s settings
	parser, err := kong.New(&s, flagVars())
	require.NoError(t, err)
	if _, err := parser.Parse(args); err != nil {
		return nil, err
	}
	for _, c := range s.selectedScenarios() {
		names = append(names, c.name)
	}
	return names, nil
}

func TestOnlyTheShortScenariosRunByDefault(t *testing.T) {
	names, err := selectedBy(t)
	require.NoError(t, err)
	assert.Equal(t, []string{"redirects", "disables", "creates", "limits"}, names)
}

func TestNamedScenariosRunInTheirFixedOrder(t *testing.T) {
	names, err := selectedBy(t, "--only=console,history")
	require.NoError(t, err)
	assert.Equal(t, []string{"history", "console"}, names)
}

func TestAllSelectsEveryScenario(t *testing.T) {
	names, err := selectedBy(t, "--only=all")
	require.NoError(t, err)
	assert.Len(t, names, len(scenarios))
}

func TestAnUnknownScenarioIsRefused(t *testing.T) {
	_, err := selectedBy(t, "--only=redirect")
	assert.ErrorContains(t, err, "redirects")
}
