package links

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
)

const created = "link.create"

func subjectOf(id int64) string { return "link/" + strconv.FormatInt(id, 10) }

// loggedLink is a link's fields in the audit log.
type loggedLink struct {
	ShortURL string `json:"short_url"`
	Spec
	Locked bool `json:"locked,omitempty"`
}

func (l Link) logged() loggedLink { return loggedLink{l.ShortURL(), l.Spec, l.Locked} }

func (l Link) values() (values audit.Values) {
	_ = json.Unmarshal(plainjson.Encode(l.logged()), &values) // it is an object
	return values
}

// History returns a page of the changes to a link, deleted or not, the newest
// first, and the cursor of the next.
func (s *Store) History(
	ctx context.Context,
	actor accounts.Actor,
	id int64,
	cursor string,
	limit int,
) ([]audit.Entry, string, error) {
	found, err := s.readable(ctx, actor, []int64{id})
	l, ok := found[id]
	if err != nil || !ok {
		return nil, "", cmp.Or(err, NotFound())
	}
	page, next, err := audit.Read(
		ctx,
		s.db,
		audit.Query{Workspace: l.Workspace, Subject: subjectOf(id), Cursor: cursor, Limit: limit},
	)
	if n := len(page); err == nil && next == "" && (n == 0 || page[n-1].Action != created) {
		// It was made in a batch, as its first edit found it.
		first := audit.Entry{
			Time:    l.CreatedAt,
			Who:     audit.Who{Key: l.Key, Name: l.CreatorName},
			Action:  created,
			Subject: subjectOf(id),
			After:   l.values(),
		}
		if l.Creator != l.Key {
			first.Who.User = l.Creator
		}
		if n > 0 {
			first.After = page[n-1].Before
		}
		page = append(page, first)
	}
	return page, next, err
}

// Undo gives the fields that an entry of a link's history changed their earlier
// values, by an edit like any other. The entry zero is the newest.
func (s *Store) Undo(ctx context.Context, actor accounts.Actor, id, entry int64) (Result, receipts.Receipt, error) {
	cursor := ""
	if entry != 0 {
		cursor = strconv.FormatInt(entry+1, 10)
	}
	page, _, err := s.History(ctx, actor, id, cursor, 1)
	if err != nil {
		return Result{}, receipts.Receipt{}, err
	}
	e := page[0]
	if entry != 0 && e.ID != entry || e.Before == nil || e.After == nil {
		return Result{}, receipts.Receipt{}, problem.New(
			http.StatusConflict,
			"nothing_to_undo",
			"the link has no such edit; its making and its deletion cannot be undone",
		)
	}
	op, err := undoing(id, &e)
	if err != nil {
		return Result{}, receipts.Receipt{}, fmt.Errorf("read an entry of the audit log: %w", err)
	}
	return s.WriteOne(ctx, actor, "", op)
}

func undoing(id int64, e *audit.Entry) (Op, error) {
	op := Op{ID: id, Hashed: true, undoes: e}
	earlier := audit.Values{}
	changed := e.Changed()
	for name := range changed {
		earlier[name] = e.Before[name] // which encodes as null if it was empty
	}
	var before loggedLink
	err := cmp.Or(
		json.Unmarshal(plainjson.Encode(earlier), &op.Fields),
		json.Unmarshal(plainjson.Encode(e.Before), &before),
	)
	if op.Disabled.Given = changed["disabled"] || changed["disabled_reason"] || changed["locked"]; op.Disabled.Given {
		op.Disabled.Value = before.Disabled
		op.Reason = before.DisabledReason
		op.unlocks = !before.Locked
	}
	return op, err
}

// checkUndo keeps an undo from taking a later edit with it.
func (op *Op) checkUndo(l Link) error {
	if op.undoes == nil {
		return nil
	}
	now := l.values()
	for name := range op.undoes.Changed() {
		if !bytes.Equal(now[name], op.undoes.After[name]) ||
			op.Disabled.Given && !bytes.Equal(now["disabled"], op.undoes.After["disabled"]) {
			return problem.New(
				http.StatusConflict,
				"undo_conflict",
				"%s has been changed again since; undo that first, or edit the link",
				name,
			)
		}
	}
	return nil
}
