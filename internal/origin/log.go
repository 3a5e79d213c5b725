package origin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/edgelink/edgelink/internal/wire"
)

// ErrPruned means that the log no longer holds the changes asked for.
var ErrPruned = errors.New("the change log no longer reaches back that far")

// Head is the extent of the change log: it holds the changes after Pruned, up
// to and including Seq.
type Head struct {
	Epoch       string
	Seq, Pruned int64
}

// ReadHead returns the extent of the log.
func ReadHead(ctx context.Context, q Querier) (Head, error) {
	h, _, err := ReadHeadAs(ctx, q, "")
	return h, err
}

// ReadHeadAs also reports whether the edge was registered at that head. If so,
// every later write waits for it.
func ReadHeadAs(ctx context.Context, q Querier, edge string) (h Head, registered bool, err error) {
	err = q.QueryRowContext(ctx,
		`SELECT epoch, seq, pruned, EXISTS (SELECT 1 FROM edges WHERE id = ?) FROM change_head WHERE id = 1`, edge,
	).Scan(&h.Epoch, &h.Seq, &h.Pruned, &registered)
	if err != nil {
		return Head{}, false, fmt.Errorf("read the head of the change log: %w", err)
	}
	return h, registered, nil
}

// Changes returns the first page of the changes in (after, upTo], a range that
// must not be empty or reach past the head.
func Changes(ctx context.Context, q Querier, after, upTo int64) ([]wire.Change, error) {
	// The batch with the next change ends no later than this.
	changes, err := readChanges(ctx, q, `SELECT body FROM changes WHERE seq > ? AND seq <= ? ORDER BY seq`, after, after+wire.MaxBatch)
	if err != nil {
		return nil, err
	}
	if len(changes) == 0 || changes[0].Seq > after+1 {
		return nil, ErrPruned
	}
	return slices.DeleteFunc(changes, func(c wire.Change) bool { return c.Seq <= after || c.Seq > upTo }), nil
}

// CommitOf returns the changes that were committed with one, or none if the log no longer has it.
func CommitOf(ctx context.Context, q Querier, seq int64) ([]wire.Change, error) {
	changes, err := readChanges(ctx, q, `SELECT body FROM changes WHERE seq >= ? ORDER BY seq LIMIT 1`, seq)
	if len(changes) == 0 || changes[0].Seq > seq {
		return nil, err
	}
	return changes, nil
}

// OutdatingChanges returns the last page of changes before the given sequence,
// which must start a page, leaving out most that are not [wire.LinkChanged].
func OutdatingChanges(ctx context.Context, q Querier, before int64) ([]wire.Change, error) {
	changes, err := readChanges(ctx, q, `SELECT body FROM changes WHERE outdates = TRUE AND seq < ? ORDER BY seq DESC LIMIT 32`, before)
	slices.SortFunc(changes, func(a, b wire.Change) int { return cmp.Compare(a.Seq, b.Seq) })
	return changes, err
}

// OutdatingChangesAfter returns the first page of the changes after the given
// sequence, leaving out most that are not [wire.LinkChanged].
func OutdatingChangesAfter(ctx context.Context, q Querier, after int64) ([]wire.Change, error) {
	return readChanges(ctx, q, `SELECT body FROM changes WHERE outdates = TRUE AND seq > ? ORDER BY seq LIMIT 32`, after)
}

func readChanges(ctx context.Context, q Querier, query string, args ...any) (changes []wire.Change, _ error) {
	bodies, err := Select(ctx, q, One[[]byte], query, args...)
	if err != nil {
		return nil, fmt.Errorf("read the change log: %w", err)
	}
	for _, body := range bodies {
		batch, err := wire.DecodeBatch(body)
		if err != nil {
			return nil, err
		}
		changes = append(changes, batch.Changes...)
	}
	return changes, nil
}
