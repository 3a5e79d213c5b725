package links

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
	"github.com/edgelink/edgelink/internal/patch"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// This file keeps what other programs store with a link: its external_id and its metadata. They have a table of their
// own, so that links without them pay for no index.

const (
	externalIDTaken = "external_id_taken"
	// maxUpsertAttempts bounds the retries of an upsert. Each retry means that another write has created or removed the
	// link in the meantime.
	maxUpsertAttempts = 8
)

// An externalKey is an external_id within its workspace.
type externalKey struct {
	workspace int64
	id        string
}

func (l Link) externalKey() externalKey { return externalKey{workspace: l.Workspace, id: l.ExternalID} }

// cleanExternalID refuses an id that could not be a segment of a URL's path.
func (c *validatedOp) cleanExternalID() error {
	id := strings.TrimSpace(c.ExternalID.Value)
	if id == "." || id == ".." || strings.ContainsFunc(id, unicode.IsControl) {
		return problem.Invalid("external_id", "external_id_invalid",
			"an external_id is one line of text, and more than one or two dots")
	}
	c.ExternalID.Value = id
	return nil
}

// readExternalIDs returns the id of the live link that has each key. Keys that no link has are left out.
func readExternalIDs(ctx context.Context, q sqlscan.Querier, keys []externalKey) (map[externalKey]int64, error) {
	type row struct {
		externalID string
		link       int64
	}
	byWorkspace := map[int64][]string{}
	for _, key := range keys {
		if key.id != "" {
			byWorkspace[key.workspace] = append(byWorkspace[key.workspace], key.id)
		}
	}
	const query = `SELECT external_id, link_id FROM link_external_data
		WHERE external_id IN %s AND workspace_id = ? AND deleted_seq = 0`
	columns := func(r *row) []any { return []any{&r.externalID, &r.link} }
	found := map[externalKey]int64{}
	for workspace, ids := range byWorkspace {
		rows, err := db.SelectIn(ctx, q, columns, query, ids, workspace)
		if err != nil {
			return nil, fmt.Errorf("look up external ids: %w", err)
		}
		for _, r := range rows {
			found[externalKey{workspace: workspace, id: r.externalID}] = r.link
		}
	}
	return found, nil
}

// checkExternalID returns an error if another link of the workspace has the link's external_id.
func (g *group) checkExternalID(l Link) error {
	owner, found := g.externalIDs[l.externalKey()]
	if !found || owner == l.ID {
		return nil
	}
	p := problem.New(
		http.StatusConflict,
		externalIDTaken,
		"the link %d has the external_id %.100q",
		owner,
		l.ExternalID,
	)
	p.Field = "external_id"
	p.LinkID = owner
	return p
}

// moveExternalID notes which external_id a written link has given up, and which it has now.
func (g *group) moveExternalID(before, after Link) {
	if !before.Deleted() {
		delete(g.externalIDs, before.externalKey())
	}
	if after.ExternalID != "" && !after.Deleted() {
		g.externalIDs[after.externalKey()] = after.ID
	}
}

// externalRow returns a link's row of link_external_data, or nil if it needs none.
func externalRow(l Link) []any {
	if l.ExternalID == "" && l.Metadata == nil {
		return nil
	}
	deletedSeq := l.deletedSeq
	if l.ExternalID == "" {
		deletedSeq = -l.ID
	}
	return []any{l.ID, l.Workspace, l.ExternalID, deletedSeq, string(plainjson.Encode(l.Metadata))}
}

// saveExternalData deletes all outdated rows before it inserts any, because two links may have swapped their ids.
func (g *group) saveExternalData(ctx context.Context, before, after []Link) error {
	var outdated []int64
	written := slices.Clone(g.created)
	for i, l := range after {
		if !reflect.DeepEqual(externalRow(before[i]), externalRow(l)) {
			outdated = append(outdated, l.ID)
			written = append(written, l)
		}
	}
	for some := range slices.Chunk(outdated, db.MaxIn) {
		list, args := db.In(some)
		if _, err := g.tx.ExecContext(
			ctx,
			`DELETE FROM link_external_data WHERE link_id IN `+list,
			args...); err != nil {
			return fmt.Errorf("delete external ids: %w", err)
		}
	}
	var rows [][]any
	for _, l := range written {
		if row := externalRow(l); row != nil {
			rows = append(rows, row)
		}
	}
	const table = "link_external_data (link_id, workspace_id, external_id, deleted_seq, metadata)"
	return db.Insert(ctx, g.tx.Tx, table, rows)
}

// idByExternalID returns the id of the link in the actor's workspace that has an external_id, or zero.
func (s *Store) idByExternalID(ctx context.Context, actor accounts.Actor, externalID string) (int64, error) {
	if err := actor.Need(accounts.ReadLinks); err != nil {
		return 0, err
	}
	key := externalKey{workspace: actor.Workspace, id: strings.TrimSpace(externalID)}
	found, err := readExternalIDs(ctx, s.db, []externalKey{key})
	return found[key], err
}

// GetByExternalID returns the link in the actor's workspace that has an external_id.
func (s *Store) GetByExternalID(ctx context.Context, actor accounts.Actor, externalID string) (Link, error) {
	id, err := s.idByExternalID(ctx, actor, externalID)
	if err != nil {
		return Link{}, err
	}
	if id == 0 {
		return Link{}, problem.New(http.StatusNotFound, "link_not_found", "no link has this external_id")
	}
	return s.Get(ctx, actor, id)
}

// GetByExternalIDs returns the links in the actor's workspace that have the external ids, by those ids.
func (s *Store) GetByExternalIDs(ctx context.Context, actor accounts.Actor, ids []string) (map[string]Link, error) {
	keys := make([]externalKey, len(ids))
	for i, id := range ids {
		keys[i] = externalKey{workspace: actor.Workspace, id: strings.TrimSpace(id)}
	}
	owners, err := readExternalIDs(ctx, s.db, keys)
	if err != nil || len(owners) == 0 {
		return nil, err
	}
	found, err := s.GetMany(ctx, actor, slices.Collect(maps.Values(owners)))
	byExternalID := map[string]Link{}
	for _, l := range found {
		byExternalID[l.ExternalID] = l
	}
	return byExternalID, err
}

// Upsert applies an op to the link that has an external_id, or creates that link. It is optimistic: the commit refuses
// the op if the link has appeared or gone since the look-up, and the upsert then starts again.
func (s *Store) Upsert(
	ctx context.Context,
	actor accounts.Actor,
	externalID string,
	op Op,
) (Result, receipts.Receipt, error) {
	externalID = strings.TrimSpace(externalID)
	if externalID == "" || op.ExternalID.Given && strings.TrimSpace(op.ExternalID.Value) != externalID {
		return Result{}, receipts.Receipt{}, problem.Invalid("external_id", "external_id_invalid",
			"the external_id must not be empty, nor differ between the path and the body")
	}
	op.ExternalID = patch.Set(externalID)
	op.keepsExternalID = true
	for range maxUpsertAttempts {
		var err error
		op.ID, err = s.idByExternalID(ctx, actor, externalID)
		if err != nil {
			return Result{}, receipts.Receipt{}, err
		}
		if op.ID == 0 && op.IfMatch != "" {
			return Result{}, receipts.Receipt{}, errETagDiffers
		}
		if op.ID != 0 && op.IfAbsent {
			p := problem.New(http.StatusPreconditionFailed, "precondition_failed",
				"the link %d has the external_id %.100q", op.ID, externalID)
			p.LinkID = op.ID
			return Result{}, receipts.Receipt{}, p
		}
		result, receipt, err := s.WriteOne(ctx, actor, "", op)
		lostRace := errors.Is(err, ErrChanged) || problem.Code(err) == externalIDTaken ||
			problem.Code(err) == "link_not_found"
		if !lostRace {
			result.Created = op.ID == 0
			return result, receipt, err
		}
	}
	return Result{}, receipts.Receipt{}, ErrChanged
}
