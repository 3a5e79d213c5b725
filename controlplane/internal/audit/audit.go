// Package audit owns the audit log, the append-only record of who changed what. An entry is committed in the
// transaction of its change, under the change log's lock, so entry ids follow commit order.
package audit

import (
	"bytes"
	"context"
	"fmt"
	"net/http"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
)

// Installation is the workspace id of entries that belong to no workspace.
const Installation = 0

// Who identifies the actor of a change: a user, an API key, or a user acting with their key. For a background
// job, both ids are zero.
type Who struct {
	User int64 `json:"user_id,string,omitempty"`
	Key  int64 `json:"key_id,string,omitempty"`
	// Name is the actor's name at the time of the change.
	Name string `json:"name" doc:"The user's email address, or else the name of the key or the job."`
	// ReadBefore, if set, turns on optimistic concurrency control. It is the id that the next entry was to get
	// when the actor read the subject. [Record] refuses the change if the subject has an entry from that id on.
	ReadBefore int64 `json:"-"`
}

// A Change describes an entry that is to be recorded.
type Change struct {
	Who       Who
	Workspace int64
	// Action is like "link.edit", and Subject like "link/12".
	Action, Subject string
	// Before and After encode as JSON objects. Each is nil if the subject did not exist at that time.
	Before, After any
	// InBulk marks a change that is one step of a bulk operation. The operation has an entry of its own.
	InBulk bool
}

// Record adds an entry for each change whose Before and After differ.
func Record(ctx context.Context, tx *changelog.Tx, changes ...Change) error {
	var rows [][]any
	for _, c := range changes {
		before := plainjson.Encode(c.Before)
		after := plainjson.Encode(c.After)
		if bytes.Equal(before, after) {
			continue
		}
		if err := c.checkUnchanged(ctx, tx); err != nil {
			return err
		}
		rows = append(rows, []any{
			nil, // The id is filled in below.
			c.Workspace, tx.Now.UnixMilli(), c.Who.User, c.Who.Key, c.Who.Name,
			c.Action, c.Subject, string(before), string(after), c.InBulk,
		})
	}
	if len(rows) == 0 {
		return nil
	}
	last, err := End(ctx, tx)
	if err != nil {
		return err
	}
	for i, row := range rows {
		row[0] = last + 1 + int64(i)
	}
	const table = "audit (id, workspace_id, made_at, user_id, key_id, actor, action, subject, was, became, in_bulk)"
	return db.Insert(ctx, tx.Tx, table, rows)
}

// ErrChanged refuses a change to something that has been changed since the actor read it.
var ErrChanged error = problem.New(http.StatusConflict, "changed_meanwhile",
	"somebody has changed this meanwhile, so nothing was done; look at it again")

func (c Change) checkUnchanged(ctx context.Context, tx *changelog.Tx) error {
	if c.Who.ReadBefore == 0 {
		return nil
	}
	var changed bool
	const query = `SELECT EXISTS (SELECT 1 FROM audit WHERE workspace_id = ? AND subject = ? AND id >= ?)`
	err := tx.QueryRowContext(ctx, query, c.Workspace, c.Subject, c.Who.ReadBefore).Scan(&changed)
	if err != nil {
		return fmt.Errorf("look for a later change: %w", err)
	}
	if changed {
		return ErrChanged
	}
	return nil
}

// Commit runs fn in a change log transaction, and records the one Change that fn fills in.
func Commit(
	ctx context.Context,
	log *changelog.Log,
	who Who,
	fn func(context.Context, *changelog.Tx, *Change) error,
) (changelog.SyncPoint, error) {
	return log.Commit(ctx, func(ctx context.Context, tx *changelog.Tx) error {
		c := Change{Who: who}
		if err := fn(ctx, tx, &c); err != nil {
			return err
		}
		return Record(ctx, tx, c)
	})
}
