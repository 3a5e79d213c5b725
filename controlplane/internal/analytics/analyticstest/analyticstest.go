// Package analyticstest gives the tests of the analytics packages a real SQLite database, links, and click batches.
package analyticstest

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/db/dbtest"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/wire"
)

// Workspace and Domain are the ids of the workspace and the domain of all links.
const (
	Workspace = 7
	Domain    = 3
)

// A DB is a migrated database with one workspace, in UTC, and an empty change log.
type DB struct {
	*db.DB
	t *testing.T
}

// NewDB returns a database that is closed at the end of the test.
func NewDB(t *testing.T) DB {
	t.Helper()
	database := dbtest.Open(t, 4)
	d := DB{DB: database, t: t}
	d.MustExec(`INSERT INTO change_head (id, epoch, seq, pruned) VALUES (1, 'E', 0, 0)`)
	d.MustExec(`INSERT INTO workspaces (id, name, handle, time_zone) VALUES (?, 'Test', 'test', 'UTC')`, Workspace)
	return d
}

// MustExec runs a statement, and fails the test on an error.
func (d DB) MustExec(statement string, args ...any) {
	d.t.Helper()
	_, err := d.ExecContext(d.t.Context(), statement, args...)
	require.NoError(d.t, err)
}

// AddLink inserts a link with its tags.
func (d DB) AddLink(id int64, tags ...string) {
	d.t.Helper()
	d.MustExec(`INSERT INTO links (id, workspace_id, domain_id, code, custom, created_at, creator, key_id, url, title,
			notes, expires_at, behaviour, disabled, disabled_reason, updated_at, deleted_seq, locked, hold, max_clicks,
			used_up, state, due_at, digest)
		VALUES (?, ?, ?, ?, 0, 0, 0, 0, '', '', '', 0, '', 0, '', 0, 0, 0, 0, 0, 0, '', 0, 0)`,
		id, Workspace, Domain, Key(id).Code)
	for _, tag := range tags {
		d.MustExec(`INSERT INTO link_tags (link_id, tag, workspace_id) VALUES (?, ?, ?)`, id, tag, Workspace)
	}
}

// Key returns the key that [DB.AddLink] gives a link.
func Key(id int64) link.Key { return link.Key{Domain: Domain, Code: fmt.Sprint("link", id)} }

// A Click describes a click for [Batch].
type Click struct {
	Link    int64
	Time    time.Time
	Visitor uint64
	Country string
	Bot     string
}

// Batch returns a batch of a click log, in which the clicks have consecutive offsets that start at from.
func Batch(logID string, from int64, described ...Click) clicks.Delivery {
	batch := &wire.ClickBatch{
		LogID:   logID,
		Range:   wire.Range{From: from, To: from + int64(len(described))},
		Strings: []string{""},
	}
	for i, c := range described {
		click := wire.Click{
			Offset:  from + int64(i),
			Time:    c.Time.UnixMilli(),
			Visitor: c.Visitor * 0x9e3779b97f4a7c15, // The sketch of visitors needs hashes, not small numbers.
			Link:    intern(&batch.Links, wire.ClickedLink{ID: c.Link, Key: Key(c.Link)}),
		}
		click.Dimensions[wire.Country] = intern(&batch.Strings, c.Country)
		click.Dimensions[wire.Bot] = intern(&batch.Strings, c.Bot)
		batch.Clicks = append(batch.Clicks, click)
	}
	return clicks.Delivery{ClickBatch: batch, Data: batch.Encode()}
}

func intern[T comparable](table *[]T, item T) uint16 {
	if !slices.Contains(*table, item) {
		*table = append(*table, item)
	}
	return uint16(slices.Index(*table, item))
}
