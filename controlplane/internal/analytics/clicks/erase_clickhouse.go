package clicks

import (
	"context"
	"fmt"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/erasure/redact"
)

// EraseTargets empties the target of a link's clicks.
func (h *ClickHouse) EraseTargets(ctx context.Context, stream *Stream, id int64) error {
	return h.mutate(ctx, stream, `UPDATE target = ''`, fmt.Sprintf(`link_id = %d AND target != ''`, id))
}

// EraseWorkspace deletes the clicks of a workspace.
func (h *ClickHouse) EraseWorkspace(ctx context.Context, stream *Stream, workspace int64) error {
	return h.mutate(ctx, stream, `DELETE`, fmt.Sprintf(`workspace_id = %d`, workspace))
}

// mutate changes the rows that meet a condition, which the change must make false. ClickHouse does that in the
// background, so the result is [redact.ErrNotYet] until no such row is left.
func (h *ClickHouse) mutate(ctx context.Context, stream *Stream, change, where string) error {
	if err := stream.awaitBriefly(ctx, clickHouseConsumer); err != nil {
		return err
	}
	if err := h.prepareTable(ctx); err != nil {
		return err
	}
	remains, err := h.hasRows(ctx, `clicks WHERE `+where)
	if err != nil || !remains {
		return err
	}
	const unfinished = `system.mutations WHERE database = currentDatabase() AND table = 'clicks' AND NOT is_done`
	busy, err := h.hasRows(ctx, unfinished)
	if err == nil && !busy {
		_, err = h.query(ctx, strings.NewReader(`ALTER TABLE clicks `+change+` WHERE `+where))
	}
	if err != nil {
		return err
	}
	return redact.ErrNotYet
}

func (h *ClickHouse) hasRows(ctx context.Context, from string) (bool, error) {
	answer, err := h.query(ctx, strings.NewReader(`SELECT 1 FROM `+from+` LIMIT 1`))
	return answer != "", err
}
