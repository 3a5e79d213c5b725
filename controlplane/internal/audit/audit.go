// Package audit owns the record of who changed what. An entry is committed with
// its change, under the change log's lock, and is never changed or deleted.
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

// Installation is the workspace of the entries that belong to none.
const Installation = 0

// Who made a change: a user, a key, a user by their key or, with neither, a job.
type Who struct {
	User int64 `json:"user_id,string,omitempty"`
	Key  int64 `json:"key_id,string,omitempty"`
	// Name is as it was at the time.
	Name string `json:"name" doc:"The user's email address, or else the name of the key or the job."`
	// ReadBefore, if set, is the id that the next entry was to get when the actor read what they are changing.
	// [Record] refuses a change to a subject that has an entry from then on.
	ReadBefore int64 `json:"-"`
}

// A Change is an entry to be.
type Change struct {
	Who       Who
	Workspace int64
	// Action is like "link.edit", and Subject like "link/12".
	Action, Subject string
	// Before and After make JSON objects, and are nil for what did not exist.
	Before, After any
	// InBulk marks a step of work that has an entry of its own.
	InBulk bool
}

// Record adds entries for those of the changes that changed something.
func Record(ctx context.Context, tx *changelog.Tx, made ...Change) error {
	var rows [][]any
	for _, c := range made {
		if before, after := plainjson.Encode(c.Before), plainjson.Encode(c.After); !bytes.Equal(before, after) {
			if err := c.checkUnchanged(ctx, tx); err != nil {
				return err
			}
			rows = append(
				rows,
				[]any{
					nil,
					c.Workspace,
					tx.Now.UnixMilli(),
					c.Who.User,
					c.Who.Key,
					c.Who.Name,
					c.Action,
					c.Subject,
					string(before),
					string(after),
					c.InBulk,
				},
			)
		}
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
	return db.Insert(
		ctx,
		tx.Tx,
		"audit (id, workspace_id, made_at, user_id, key_id, actor, action, subject, was, became, in_bulk)",
		rows,
	)
}

// ErrChanged refuses a change to something that has been changed since the actor read it.
var ErrChanged error = problem.New(http.StatusConflict, "changed_meanwhile",
	"somebody has changed this meanwhile, so nothing was done; look at it again")

func (c Change) checkUnchanged(ctx context.Context, tx *changelog.Tx) error {
	if c.Who.ReadBefore == 0 {
		return nil
	}
	var changed bool
	err := tx.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM audit WHERE workspace_id = ? AND subject = ? AND id >= ?)`,
		c.Workspace, c.Subject, c.Who.ReadBefore).
		Scan(&changed)
	if err != nil {
		return fmt.Errorf("look for a later change: %w", err)
	}
	if changed {
		return ErrChanged
	}
	return nil
}

// Commit is [changelog.Log.Commit] for work that makes one entry, which fn fills in.
func Commit(
	ctx context.Context,
	log *changelog.Log,
	who Who,
	fn func(context.Context, *changelog.Tx, *Change) error,
) (changelog.Ticket, error) {
	return log.Commit(ctx, func(ctx context.Context, tx *changelog.Tx) error {
		c := Change{Who: who}
		if err := fn(ctx, tx, &c); err != nil {
			return err
		}
		return Record(ctx, tx, c)
	})
}
