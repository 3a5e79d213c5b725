package links

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
	"github.com/edgelink/edgelink/internal/patch"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
)

const createAction = "link.create"

func subjectOf(id int64) string { return "link/" + strconv.FormatInt(id, 10) }

// A loggedLink is a link as the audit log stores it.
type loggedLink struct {
	ShortURL string   `json:"short_url"`
	Aliases  []string `json:"aliases,omitempty"`
	Spec
	Locked bool `json:"locked,omitempty"`
}

func (l Link) logged() loggedLink {
	return loggedLink{ShortURL: l.ShortURL(), Aliases: ShortURLs(l.Aliases), Spec: l.Spec, Locked: l.Locked}
}

func (l Link) values() (values audit.Values) {
	_ = json.Unmarshal(plainjson.Encode(l.logged()), &values) // The encoding of a struct is always an object.
	return values
}

// History returns a page of a link's audit entries, the newest first, and the cursor of the next page. The link may
// be deleted.
func (s *Store) History(
	ctx context.Context,
	actor accounts.Actor,
	id int64,
	cursor string,
	limit int,
) ([]audit.Entry, string, error) {
	found, err := s.readable(ctx, actor, []int64{id})
	if err != nil {
		return nil, "", err
	}
	l, ok := found[id]
	if !ok {
		return nil, "", NotFound()
	}
	query := audit.Query{Workspace: l.Workspace, Subject: subjectOf(id), Cursor: cursor, Limit: limit}
	page, next, err := audit.Read(ctx, s.db, query)
	if err != nil || next != "" {
		return page, next, err
	}
	if len(page) == 0 || page[len(page)-1].Action != createAction {
		page = append(page, creationEntry(l, page))
	}
	return page, "", nil
}

// creationEntry reconstructs the entry of a link that was created in a batch. The link's first values are those that
// its oldest edit found.
func creationEntry(l Link, edits []audit.Entry) audit.Entry {
	entry := audit.Entry{
		Time:    l.CreatedAt,
		Who:     audit.Who{Key: l.Key, Name: l.CreatorName},
		Action:  createAction,
		Subject: subjectOf(l.ID),
		After:   l.values(),
	}
	if l.Creator != l.Key {
		entry.Who.User = l.Creator
	}
	if len(edits) > 0 {
		entry.After = edits[len(edits)-1].Before
	}
	return entry
}

// Undo restores the fields that one entry of a link's history changed, through an ordinary edit. The entry id zero
// stands for the newest entry.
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
		return Result{}, receipts.Receipt{}, problem.New(http.StatusConflict, "nothing_to_undo",
			"the link has no such edit; to bring back a deleted link, restore it")
	}
	op, err := undoOp(id, &e)
	if err != nil {
		return Result{}, receipts.Receipt{}, fmt.Errorf("read an entry of the audit log: %w", err)
	}
	return s.WriteOne(ctx, actor, "", op)
}

// undoOp returns the op that reverts an audit entry.
func undoOp(id int64, e *audit.Entry) (Op, error) {
	op := Op{ID: id, Hashed: true, undoes: e}
	earlier := audit.Values{}
	changed := e.Changed()
	for name := range changed {
		earlier[name] = e.Before[name] // A value that was empty is encoded as null, which empties the field.
	}
	if err := json.Unmarshal(plainjson.Encode(earlier), &op.Fields); err != nil {
		return Op{}, err
	}
	var before, after loggedLink
	if err := json.Unmarshal(plainjson.Encode(e.Before), &before); err != nil {
		return Op{}, err
	}
	if err := json.Unmarshal(plainjson.Encode(e.After), &after); err != nil {
		return Op{}, err
	}
	if changed["disabled"] || changed["disabled_reason"] || changed["locked"] {
		op.Disabled = patch.Set(before.Disabled)
		op.Reason = before.DisabledReason
		op.unlock = !before.Locked
	}
	return op, op.revertAddresses(before, after)
}

// revertAddresses makes the op undo a change of a link's addresses. Undoing a rename is a rename too, so the address
// that it gives up stays as an alias.
func (op *Op) revertAddresses(before, after loggedLink) (err error) {
	if before.ShortURL != after.ShortURL {
		own, err := addressOf(before.ShortURL)
		if err != nil {
			return err
		}
		op.Domain = own.Domain
		op.Code = own.Code
	}
	op.AddAliases, err = addressesOf(without(before.Aliases, after.Aliases))
	if err != nil {
		return err
	}
	op.RemoveAliases, err = addressesOf(without(after.Aliases, append(before.Aliases, before.ShortURL)))
	return err
}

func addressesOf(shortURLs []string) (addresses []Address, _ error) {
	for _, shortURL := range shortURLs {
		a, err := addressOf(shortURL)
		if err != nil {
			return nil, err
		}
		addresses = append(addresses, a)
	}
	return addresses, nil
}

// checkUndo refuses an undo that would also revert a later edit.
func (op *Op) checkUndo(l Link) error {
	if op.undoes == nil {
		return nil
	}
	now := l.values()
	for name := range op.undoes.Changed() {
		if !bytes.Equal(now[name], op.undoes.After[name]) ||
			op.Disabled.Given && !bytes.Equal(now["disabled"], op.undoes.After["disabled"]) {
			return problem.New(http.StatusConflict, "undo_conflict",
				"%s has been changed again since; undo that first, or edit the link", name)
		}
	}
	return nil
}
