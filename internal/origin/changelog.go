package origin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-sql-driver/mysql"

	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

// ErrPruned means that the log no longer holds the changes asked for.
var ErrPruned = errors.New("the change log no longer reaches back that far")

// errUnknownColumn is MySQL's error number for a column that does not exist.
const errUnknownColumn = 1054

// Head is the extent of the change log: it holds the changes after Pruned, up
// to and including Seq.
type Head struct {
	wire.Position
	Pruned int64 `json:"pruned"`
}

// HasLost reports whether the head alone shows that the log has lost a position.
// The position must have been known before the head was read.
func (h Head) HasLost(p wire.Position) bool {
	return p.Epoch == h.Epoch && (p.Seq > h.Seq || p.Contradicts(h.Position))
}

// IsPositionLost is like [Head.HasLost], but also searches the log for a position before the head.
// A position of another epoch, or one that has been pruned, does not count as lost.
func IsPositionLost(ctx context.Context, q sqlscan.Querier, head Head, p wire.Position) (bool, error) {
	if p.Epoch != head.Epoch || p.Seq >= head.Seq || p.BatchID == 0 {
		return head.HasLost(p), nil
	}
	const query = `
		SELECT pruned < ? AND NOT EXISTS (SELECT 1 FROM changes WHERE seq = ? AND batch_id = ?)
		FROM change_head WHERE id = 1`
	var lost bool
	err := q.QueryRowContext(ctx, query, p.Seq, p.Seq, p.BatchID).Scan(&lost)
	if err != nil {
		return false, fmt.Errorf("look for a position in the change log: %w", err)
	}
	return lost, nil
}

// ReadHead returns the extent of the log.
func ReadHead(ctx context.Context, q sqlscan.Querier) (Head, error) {
	h, _, err := ReadHeadForEdge(ctx, q, "")
	return h, err
}

// ReadHeadForEdge is like [ReadHead], and also reports whether the edge was in the registry at that head.
// If it was, every later write waits for the edge's acknowledgement.
func ReadHeadForEdge(ctx context.Context, q sqlscan.Querier, edge string) (h Head, registered bool, err error) {
	const query = `
		SELECT epoch, seq, batch_id, pruned, EXISTS (SELECT 1 FROM edges WHERE id = ?)
		FROM change_head WHERE id = 1`
	err = q.QueryRowContext(ctx, query, edge).Scan(&h.Epoch, &h.Seq, &h.BatchID, &h.Pruned, &registered)
	if errors.Is(err, &mysql.MySQLError{Number: errUnknownColumn}) {
		err = fmt.Errorf("the database's schema is older than this program; upgrade the control planes first: %w", err)
	}
	if err != nil {
		return Head{}, false, fmt.Errorf("read the head of the change log: %w", err)
	}
	return h, registered, nil
}

// ReadBatches returns the first page of the batches that have changes after the given
// sequence number, which must be before the head. It returns [ErrPruned] if the next change is gone.
func ReadBatches(ctx context.Context, q sqlscan.Querier, after int64) ([]wire.Batch, error) {
	// A row's seq is that of its batch's last change, so the batch with the next change has a seq no greater than this.
	last := after + wire.MaxBatch
	const query = `SELECT body FROM changes WHERE seq > ? AND seq <= ? ORDER BY seq`
	batches, err := queryBatches(ctx, q, query, after, last)
	if err != nil {
		return nil, err
	}
	if len(batches) == 0 || batches[0].Start().Seq > after {
		return nil, ErrPruned
	}
	return batches, nil
}

// ReadChanges returns the first page of the changes in (after, upTo], a range that
// must not be empty or reach past the head.
func ReadChanges(ctx context.Context, q sqlscan.Querier, after, upTo int64) ([]wire.Change, error) {
	batches, err := ReadBatches(ctx, q, after)
	return ChangesBetween(batches, after, upTo), err
}

// ChangesBetween returns the batches' changes in (after, upTo].
func ChangesBetween(batches []wire.Batch, after, upTo int64) []wire.Change {
	outside := func(c wire.Change) bool { return c.Seq <= after || c.Seq > upTo }
	return slices.DeleteFunc(changesOf(batches), outside)
}

// ReadCommit returns all changes of the batch that contains seq, or none if the log no longer has that batch.
func ReadCommit(ctx context.Context, q sqlscan.Querier, seq int64) ([]wire.Change, error) {
	changes, err := queryChanges(ctx, q, `SELECT body FROM changes WHERE seq >= ? ORDER BY seq LIMIT 1`, seq)
	if len(changes) == 0 || changes[0].Seq > seq {
		return nil, err
	}
	return changes, nil
}

// ReadInvalidationsBefore returns the last page of the changes before the given sequence number, which must be
// the start of a page. It skips batches without a [wire.LinkChanged], but may return changes of other kinds.
func ReadInvalidationsBefore(ctx context.Context, q sqlscan.Querier, before int64) ([]wire.Change, error) {
	const query = `SELECT body FROM changes WHERE outdates = TRUE AND seq < ? ORDER BY seq DESC LIMIT 32`
	changes, err := queryChanges(ctx, q, query, before)
	slices.SortFunc(changes, func(a, b wire.Change) int { return cmp.Compare(a.Seq, b.Seq) })
	return changes, err
}

// ReadInvalidationsAfter returns the first page of the changes after the given sequence number.
// It skips the same batches as [ReadInvalidationsBefore].
func ReadInvalidationsAfter(ctx context.Context, q sqlscan.Querier, after int64) ([]wire.Change, error) {
	const query = `SELECT body FROM changes WHERE outdates = TRUE AND seq > ? ORDER BY seq LIMIT 32`
	return queryChanges(ctx, q, query, after)
}

func queryChanges(ctx context.Context, q sqlscan.Querier, query string, args ...any) ([]wire.Change, error) {
	batches, err := queryBatches(ctx, q, query, args...)
	return changesOf(batches), err
}

func queryBatches(ctx context.Context, q sqlscan.Querier, query string, args ...any) ([]wire.Batch, error) {
	bodies, err := sqlscan.Select(ctx, q, sqlscan.One[[]byte], query, args...)
	if err != nil {
		return nil, fmt.Errorf("read the change log: %w", err)
	}
	batches := make([]wire.Batch, len(bodies))
	for i, body := range bodies {
		batches[i], err = wire.DecodeBatch(body)
		if err != nil {
			return nil, err
		}
	}
	return batches, nil
}

func changesOf(batches []wire.Batch) (changes []wire.Change) {
	for _, batch := range batches {
		changes = append(changes, batch.Changes...)
	}
	return changes
}
