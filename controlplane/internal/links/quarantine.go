package links

import (
	"context"
	"database/sql"
	"strconv"

	"github.com/edgelink/edgelink/controlplane/internal/jobs/quarantine"
)

var damagedLinks = quarantine.Queue{Name: "due links"}

// quarantineLink records a damaged link that a job cannot process, and takes it out of the indexes by which the jobs
// find their work.
func (s *Store) quarantineLink(ctx context.Context, id int64, cause error) error {
	return s.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		if err := damagedLinks.KeepIn(ctx, s.db, tx, strconv.FormatInt(id, 10), cause, nil); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `DELETE FROM started_links WHERE link_id = ?`, id); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `UPDATE links SET due_at = 0 WHERE id = ?`, id)
		return err
	})
}
