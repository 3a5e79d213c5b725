package origin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/edgelink/edgelink/internal/wire"
)

// pageSize is the most changes that one read returns.
const pageSize = 1000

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
	upTo = min(upTo, after+pageSize)
	changes, err := readChanges(ctx, q, `SELECT body FROM changes WHERE seq > ? AND seq <= ? ORDER BY seq`, after, upTo)
	if err == nil && int64(len(changes)) != upTo-after {
		return nil, ErrPruned
	}
	return changes, err
}

// ChangedLinks returns a page of the [wire.LinkChanged] changes before the
// given sequence, newest first.
func ChangedLinks(ctx context.Context, q Querier, before int64) ([]wire.Change, error) {
	return readChanges(ctx, q, `SELECT body FROM changes WHERE kind = ? AND seq < ? ORDER BY seq DESC LIMIT ?`,
		string(wire.LinkChanged), before, pageSize)
}

func readChanges(ctx context.Context, q Querier, query string, args ...any) ([]wire.Change, error) {
	bodies, err := Select(ctx, q, One[[]byte], query, args...)
	if err != nil {
		return nil, fmt.Errorf("read the change log: %w", err)
	}
	changes := make([]wire.Change, len(bodies))
	for i, body := range bodies {
		if err := json.Unmarshal(body, &changes[i]); err != nil {
			return nil, fmt.Errorf("decode the change log: %w", err)
		}
	}
	return changes, nil
}
