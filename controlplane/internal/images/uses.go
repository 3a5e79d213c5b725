package images

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/internal/imagefile"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

const (
	// keepReplaced is how long an image outlives its last use, so that the edit that replaced it can be undone.
	keepReplaced = 30 * 24 * time.Hour
	// deleteAfter is how long an expired image waits to be deleted. It is longer than any transaction, so an image
	// that [Require] has accepted still exists when its use is committed.
	deleteAfter = time.Hour
	// maxDeletes is how many images one step of the job deletes.
	maxDeletes = 20
)

// isInUse is the SQL condition that a row of images is in use.
const isInUse = `EXISTS (SELECT 1 FROM image_uses u WHERE u.image_id = images.id AND u.in_use)`

// A Holder is a link or a domain that can use images.
type Holder string

// OfLink returns the holder for a link.
func OfLink(id int64) Holder { return Holder(fmt.Sprint("link ", id)) }

// OfDomain returns the holder for a domain.
func OfDomain(id int64) Holder { return Holder(fmt.Sprint("domain ", id)) }

// Require refuses an image that the workspace does not have, or that has expired.
func Require(ctx context.Context, q sqlscan.Querier, workspace int64, id imagefile.ID) error {
	const query = `SELECT COUNT(*) FROM images
		WHERE id = ? AND workspace_id = ? AND (kept_until > ? OR ` + isInUse + `)`
	var found int
	if err := q.QueryRowContext(ctx, query, string(id), workspace, time.Now().UnixMilli()).Scan(&found); err != nil {
		return fmt.Errorf("look for an image: %w", err)
	}
	if found == 0 {
		return problem.Invalid("image", "image_not_found",
			"the workspace has no such image, or it has expired; upload it again")
	}
	return nil
}

// SetUses records the images that a holder uses from now on, which [Require] must have accepted in the same
// transaction. Empty ids are skipped. The holder's other images begin to expire.
func SetUses(ctx context.Context, d *db.DB, tx *sql.Tx, holder Holder, ids ...imagefile.ID) error {
	const inUse = `SELECT image_id FROM image_uses WHERE holder = ? AND in_use`
	earlier, err := sqlscan.Select(ctx, tx, sqlscan.One[imagefile.ID], inUse, string(holder))
	if err != nil {
		return fmt.Errorf("read the uses of images: %w", err)
	}
	var uses []Use
	for _, id := range slices.Concat(earlier, ids) {
		uses = append(uses, Use{Holder: holder, Image: id, Ended: !slices.Contains(ids, id)})
	}
	return SaveUses(ctx, d, tx, uses)
}

// A Use is the beginning or the end of a holder's use of an image.
type Use struct {
	Holder Holder
	Image  imagefile.ID
	Ended  bool
}

// SaveUses is [SetUses] for any number of holders, whose earlier images the caller knows.
func SaveUses(ctx context.Context, d *db.DB, tx *sql.Tx, uses []Use) error {
	var rows [][]any
	var ended []string
	for _, use := range uses {
		if use.Image == "" {
			continue
		}
		rows = append(rows, []any{string(use.Holder), string(use.Image), !use.Ended})
		if use.Ended {
			ended = append(ended, string(use.Image))
		}
	}
	keptUntil := time.Now().Add(keepReplaced).UnixMilli()
	for some := range slices.Chunk(ended, db.MaxIn) {
		list, args := db.In(some)
		args = slices.Insert(args, 0, any(keptUntil))
		if _, err := tx.ExecContext(ctx, `UPDATE images SET kept_until = ? WHERE id IN `+list, args...); err != nil {
			return fmt.Errorf("keep replaced images: %w", err)
		}
	}
	return d.Upsert(ctx, tx, "image_uses (holder, image_id, in_use)", rows, "in_use = new.in_use")
}

// Erase deletes the images that a holder uses or has used, except those that another holder uses or has used. That
// holder may need its image as evidence, or for an undo. The transaction must hold the change log's lock.
func Erase(ctx context.Context, tx *sql.Tx, holder Holder) error {
	const everUsed = `SELECT image_id FROM image_uses WHERE holder = ?`
	ids, err := sqlscan.Select(ctx, tx, sqlscan.One[string], everUsed, string(holder))
	if err != nil || len(ids) == 0 {
		return err
	}
	if _, err := tx.ExecContext(ctx, `DELETE FROM image_uses WHERE holder = ?`, string(holder)); err != nil {
		return fmt.Errorf("delete the uses of images: %w", err)
	}
	const hasNoHolder = ` AND NOT EXISTS (SELECT 1 FROM image_uses u WHERE u.image_id = images.id)`
	for some := range slices.Chunk(ids, db.MaxIn) {
		list, args := db.In(some)
		if _, err := tx.ExecContext(ctx, `DELETE FROM images WHERE id IN `+list+hasNoHolder, args...); err != nil {
			return fmt.Errorf("delete images: %w", err)
		}
	}
	return nil
}

// EraseWorkspace deletes a workspace's images, except those that are still in use, such as the logo of a shared
// domain. So call [Erase] for the workspace's links and domains first.
func EraseWorkspace(ctx context.Context, tx *sql.Tx, workspace int64) error {
	ids, err := sqlscan.Select(ctx, tx, sqlscan.One[string], `SELECT id FROM images WHERE workspace_id = ?`, workspace)
	if err != nil {
		return fmt.Errorf("list a workspace's images: %w", err)
	}
	return deleteUnused(ctx, tx, ids)
}

// deleteUnused deletes those of the images that are not in use, and the records of their past uses.
func deleteUnused(ctx context.Context, tx *sql.Tx, ids []string) error {
	for some := range slices.Chunk(ids, db.MaxIn) {
		list, args := db.In(some)
		statements := []string{
			`DELETE FROM images WHERE id IN ` + list + ` AND NOT ` + isInUse,
			`DELETE FROM image_uses WHERE image_id IN ` + list +
				` AND NOT EXISTS (SELECT 1 FROM images WHERE id = image_uses.image_id)`,
		}
		for _, statement := range statements {
			if _, err := tx.ExecContext(ctx, statement, args...); err != nil {
				return fmt.Errorf("delete images: %w", err)
			}
		}
	}
	return nil
}

// Job returns the job that deletes expired images.
func (s *Store) Job() jobs.Job {
	return jobs.Job{Name: "delete unused images", Every: time.Hour, Do: jobs.Until(s.deleteExpired)}
}

func (s *Store) deleteExpired(ctx context.Context) (more bool, _ error) {
	// The rows are locked, so that an image that is uploaded again meanwhile is stored anew.
	query := `SELECT id FROM images WHERE kept_until < ? AND NOT ` + isInUse + ` LIMIT ?` + s.db.ForUpdate()
	err := s.db.LongTx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		expiredBefore := time.Now().Add(-deleteAfter).UnixMilli()
		ids, err := sqlscan.Select(ctx, tx, sqlscan.One[string], query, expiredBefore, maxDeletes)
		if err != nil {
			return fmt.Errorf("find expired images: %w", err)
		}
		more = len(ids) == maxDeletes
		return deleteUnused(ctx, tx, ids)
	})
	return more, err
}
