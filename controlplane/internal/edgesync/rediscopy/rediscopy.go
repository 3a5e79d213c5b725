// Package rediscopy keeps the copy of the links in Redis, which edges read before they ask the database.
package rediscopy

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/controlplane/internal/jobs/quarantine"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/wire"
)

// refillBytes bounds the size of the top links that are loaded into an empty Redis.
const refillBytes = 16 << 20

// Job returns the job that copies every change of a link to Redis. The job follows the change log instead of being part
// of each write, so that Redis can be down or lose data and still catch up. Edges never depend on Redis being up to
// date.
func Job(d *db.DB, changes *changelog.Log, redis *origin.LinkCache) jobs.Job {
	c := &copier{db: d, changes: changes, redis: redis}
	return jobs.Job{
		Name:  "copy changes to Redis",
		Every: 500 * time.Millisecond,
		Wake:  changes.Committed(),
		Do:    c.catchUp,
	}
}

// A copier follows the change log. Its epoch and seq are the last change that it has copied.
type copier struct {
	db      *db.DB
	changes *changelog.Log
	redis   *origin.LinkCache
	epoch   string
	seq     int64
}

// Verify returns the head of the log. It first begins a new epoch if Redis holds changes that the database has lost.
func Verify(ctx context.Context, changes *changelog.Log, redis *origin.LinkCache) (origin.Head, error) {
	given, err := redis.Head(ctx, changes.Epoch())
	if err != nil {
		return origin.Head{}, err
	}
	return changes.Verify(ctx, given)
}

func (c *copier) catchUp(ctx context.Context) error {
	head, err := Verify(ctx, c.changes, c.redis)
	if err != nil {
		return err
	}
	if err := c.redis.SetHead(ctx, head.Position); err != nil {
		return err
	}
	stored, found, err := c.redis.Cursor(ctx, head.Epoch)
	if err != nil {
		return err
	}
	if found || c.epoch != head.Epoch {
		c.epoch = head.Epoch
		c.seq = stored
	}
	if !found {
		if err := c.refill(ctx); err != nil {
			return err
		}
	}
	c.seq = max(c.seq, head.Pruned)
	for c.seq < head.Seq {
		page, err := origin.ReadChanges(ctx, c.db, c.seq, head.Seq)
		if quarantine.IsPoison(err) {
			return c.skipTo(ctx, head.Seq, err)
		}
		if err != nil {
			return err
		}
		records := make([]link.Record, 0, len(page))
		for _, change := range page {
			if change.Link != nil {
				records = append(records, *change.Link)
			}
		}
		if err := c.redis.Put(ctx, c.epoch, records); err != nil {
			return err
		}
		c.seq += int64(len(page))
		if err := c.redis.SetCursor(ctx, c.epoch, c.seq); err != nil {
			return err
		}
	}
	return nil
}

// skipTo skips changes that cannot be read, and records that in the quarantine. Edges then read the affected links from
// the database.
func (c *copier) skipTo(ctx context.Context, seq int64, cause error) error {
	if err := quarantine.ChangeLog.Keep(ctx, c.db, fmt.Sprint("copies after ", c.seq), cause, nil); err != nil {
		return err
	}
	c.seq = seq
	return c.redis.SetCursor(ctx, c.epoch, c.seq)
}

// refill loads the top links into an empty Redis. It does not replay the whole log, because the database is at its
// busiest while Redis is empty. Visits bring the other links back.
func (c *copier) refill(ctx context.Context) error {
	top, _, err := origin.ReadTopLinks(ctx, c.db, c.epoch, origin.MaxTopLinks, refillBytes)
	if err != nil {
		return err
	}
	for some := range slices.Chunk(top, wire.MaxBatch) {
		if err := c.redis.Put(ctx, c.epoch, some); err != nil {
			return err
		}
	}
	return c.redis.SetCursor(ctx, c.epoch, c.seq)
}
