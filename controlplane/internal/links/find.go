package links

import (
	"context"
	"fmt"
	"maps"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// Get returns a link that the actor may read.
func (s *Store) Get(ctx context.Context, actor accounts.Actor, id int64) (Link, error) {
	found, err := s.GetMany(ctx, actor, []int64{id})
	if l, ok := found[id]; ok || err != nil {
		return l, err
	}
	return Link{}, NotFound()
}

// GetMany returns the links that exist and that the actor may read. Other ids are left out.
func (s *Store) GetMany(ctx context.Context, actor accounts.Actor, ids []int64) (map[int64]Link, error) {
	found, err := s.readable(ctx, actor, ids)
	maps.DeleteFunc(found, func(_ int64, l Link) bool { return l.deletedSeq != 0 })
	return found, err
}

// GetInOrder is like [Store.GetMany], but returns a list in the order of the ids.
func (s *Store) GetInOrder(ctx context.Context, actor accounts.Actor, ids []int64) ([]Link, error) {
	found, err := s.GetMany(ctx, actor, ids)
	return inOrder(found, ids), err
}

// GetByKeys returns the links of the actor's own workspace that have the keys, also as aliases.
func (s *Store) GetByKeys(ctx context.Context, actor accounts.Actor, keys []link.Key) (map[link.Key]Link, error) {
	states, err := s.readKeyStates(ctx, s.db, keys)
	if err != nil {
		return nil, err
	}
	var ids []int64
	for _, state := range states {
		ids = append(ids, state.ID)
	}
	found, err := s.GetMany(ctx, actor, ids)
	own := map[link.Key]Link{}
	for key, state := range states {
		l := found[state.ID]
		if l.Workspace == actor.Workspace && l.hasAddress(key) {
			own[key] = l
		}
	}
	return own, err
}

// readable is like [Store.GetMany], but includes deleted links.
func (s *Store) readable(ctx context.Context, actor accounts.Actor, ids []int64) (map[int64]Link, error) {
	if err := actor.Need(accounts.ReadLinks); err != nil {
		return nil, err
	}
	domains, err := origin.ReadDomains(ctx, s.db)
	if err != nil {
		return nil, err
	}
	found, err := s.readByID(ctx, s.db, domains, ids)
	maps.DeleteFunc(found, func(_ int64, l Link) bool { return !actor.In(l.Workspace).Can(accounts.ReadLinks) })
	return found, err
}

// WorkspaceOf returns the workspace of a link that the actor may read.
func WorkspaceOf(ctx context.Context, q sqlscan.Querier, actor accounts.Actor, id int64) (int64, error) {
	found, err := sqlscan.Select(ctx, q, sqlscan.One[int64],
		`SELECT workspace_id FROM links WHERE id = ? AND deleted_seq = 0 AND alias_of = 0`, id)
	switch {
	case err != nil:
		return 0, fmt.Errorf("read a link: %w", err)
	case len(found) == 0 || !actor.In(found[0]).Can(accounts.ReadLinks):
		return 0, NotFound()
	}
	return found[0], nil
}

// GetWithDeleted is like [Store.GetInOrder], but includes deleted links. It is for moderators only.
func (s *Store) GetWithDeleted(ctx context.Context, actor accounts.Actor, ids []int64) ([]Link, error) {
	if err := actor.Need(accounts.Moderate); err != nil {
		return nil, err
	}
	found, err := s.readable(ctx, actor, ids)
	return inOrder(found, ids), err
}

func inOrder(found map[int64]Link, ids []int64) (list []Link) {
	for _, id := range ids {
		if l, ok := found[id]; ok {
			list = append(list, l)
		}
	}
	return list
}
