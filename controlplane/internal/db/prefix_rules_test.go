package db

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/backend"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
)

func TestEarlierTakedownsAndListEntriesBecomePrefixRules(t *testing.T) {
	const versionBeforePrefixRules = 119
	onEachDatabase(t, func(t *testing.T, source backend.DatabaseConfig) {
		d := connect(t, source)
		require.NoError(t, d.Migrate(t.Context(), versionBeforePrefixRules))
		execAll(t, d, `INSERT INTO cases (id, kind, topic, is_open, effect, settled, body) VALUES
			(1, 'takedown', 1, FALSE, 3, TRUE, '{"ban":{"p":"a.example/文档"}}'),
			(2, 'takedown', 2, FALSE, 1, TRUE, '{"ban":{"p":"a.example?id=1"}}'),
			(3, 'takedown', 3, FALSE, 0, TRUE, '{"ban":{"p":"a.example/undone"}}'),
			(4, 'takedown', 4, FALSE, 3, TRUE, '{"ban":{"p":"host.example"}}'),
			(5, 'takedown', 5, FALSE, 3, TRUE, '{"ban":{"w":7}}'),
			(6, 'takedown', 6, FALSE, 3, TRUE, 'damaged')`,
			`INSERT INTO list_entries (digest, body) VALUES
			(1, '{"pattern":"b.example/spam","list":"block"}'),
			(2, '{"pattern":"b.example/spam/ok","list":"allow"}'),
			(3, '{"pattern":"*.host.example","list":"block"}')`)
		require.NoError(t, d.Migrate(t.Context(), NewestVersion()))

		rules, err := origin.ReadPrefixRules(t.Context(), d)
		require.NoError(t, err)
		type effects = map[link.Pattern]link.ModerationState
		assert.Equal(t, link.PrefixRules{
			Takedowns: effects{"a.example/文档": link.ModerationBlock, "a.example?id=1": link.ModerationWarn},
			Listed:    effects{"b.example/spam": link.ModerationBlock, "b.example/spam/ok": link.ModerationNone},
		}, rules)
	})
}
