package links

import (
	"context"
	"fmt"
	"iter"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
)

// A Selection is all the links that match a filter, oldest first. It holds no snapshot: a link that is changed while
// the selection is read may appear with its old or its new values.
type Selection struct {
	store *Store
	actor accounts.Actor
	query *query
}

// Select checks a filter. It reads no link yet.
func (s *Store) Select(ctx context.Context, actor accounts.Actor, f Filter) (Selection, error) {
	if err := actor.Need(accounts.ReadLinks); err != nil {
		return Selection{}, err
	}
	q, err := s.query(ctx, actor, f)
	return Selection{store: s, actor: actor, query: q}, err
}

// IDs yields the ids of the selected links, up to [MaxBatch] at a time. An error ends the sequence.
func (s Selection) IDs(ctx context.Context) iter.Seq2[[]int64, error] {
	return func(yield func([]int64, error) bool) {
		for at := (cursor{}); ; {
			found, err := s.store.pageByTime(ctx, s.query, forwards, at, MaxBatch)
			var passed []cursor
			if err == nil {
				passed, err = s.store.applyResidual(ctx, s.actor, s.query, found)
			}
			if err != nil {
				yield(nil, fmt.Errorf("select links: %w", err))
				return
			}
			if len(passed) > 0 && !yield(idsOf(passed), nil) || len(found) < MaxBatch {
				return
			}
			at = found[len(found)-1]
		}
	}
}

// Links yields the selected links. An error ends the sequence.
func (s Selection) Links(ctx context.Context) iter.Seq2[Link, error] {
	return func(yield func(Link, error) bool) {
		for ids, err := range s.IDs(ctx) {
			var page []Link
			if err == nil {
				page, err = s.store.readFound(ctx, s.actor, s.query, ids)
			}
			if err != nil {
				yield(Link{}, err)
				return
			}
			for _, l := range page {
				if !yield(l, nil) {
					return
				}
			}
		}
	}
}

// GetEvenIfDeleted is like [Store.GetInOrder], but includes the deleted links that the actor may read.
func (s *Store) GetEvenIfDeleted(ctx context.Context, actor accounts.Actor, ids []int64) ([]Link, error) {
	found, err := s.readable(ctx, actor, ids)
	return inOrder(found, ids), err
}

// DeletedBy reports whether the link is deleted, and was so by the change with the given sequence number.
func (l Link) DeletedBy(seq int64) bool { return l.Deleted() && l.deletedSeq <= seq }
