package bloom

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane/internal/db/dbtest"
	"github.com/edgelink/edgelink/internal/origin"
)

func TestTheFilterIsRebuiltOnceWhenADomainBeginsToIgnoreCase(t *testing.T) {
	ctx := t.Context()
	d := dbtest.Open(t, 2)
	buildAfter := func(statement string) snapshot {
		_, err := d.ExecContext(ctx, statement)
		require.NoError(t, err)
		require.NoError(t, Job(d, slog.New(slog.DiscardHandler)).Do(ctx))
		newest, err := readNewest(ctx, d)
		require.NoError(t, err)
		return newest
	}
	before := buildAfter(`INSERT INTO change_head (id, epoch, seq, pruned) VALUES (1, 'E', 5, 0);
		INSERT INTO domains (id, host, scheme, port, is_default, provisional, workspace_id,
			code_strategy, code_length, code_alphabet, site_seq, cdn)
		SELECT column1, column1, 'https', 0, 0, 0, 0, '', 0, '', 0, '' FROM (VALUES (1), (2));
		INSERT INTO links (id, domain_id, code, folded_code, workspace_id, custom, created_at, creator, key_id, url,
			title, notes, expires_at, behaviour, disabled, disabled_reason, updated_at, deleted_seq, locked, hold,
			max_clicks, used_up, state, due_at, digest)
		SELECT *, 1, 1, 0, 1, 1, '', '', '', 0, '', 0, '', 0, 0, 0, 0, 0, 0, '', 0, 0
		FROM (VALUES (1, 1, 'Sale', 'sale'), (2, 1, 'lower', ''), (3, 2, 'Other', 'other'))`)
	assert.EqualValues(t, 3, before.links)

	after := buildAfter(`UPDATE change_head SET seq = 6; UPDATE domains SET ignore_case_seq = 6 WHERE id = 1`)
	assert.EqualValues(t, 6, after.seq)
	assert.EqualValues(t, 4, after.links, "only Sale on the first domain needs a folded entry")
	stored, err := origin.ReadFilter(ctx, d, after.generation)
	require.NoError(t, err)
	assert.True(t, stored.Filter.TestString("~1/sale"))
	assert.Equal(t, after, buildAfter(`UPDATE change_head SET seq = 7`))
}
