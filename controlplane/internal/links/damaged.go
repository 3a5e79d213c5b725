package links

import (
	"context"
	"database/sql"
	"strconv"

	"github.com/edgelink/edgelink/controlplane/internal/quarantine"
)

var badExpired = quarantine.Queue{Name: "expired links"}

// keepExpired notes a link that cannot be removed, and takes it out of the index by which the job finds links.
func (s *Store) keepExpired(ctx context.Context, id int64, cause error) error {
	return s.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		if err := badExpired.KeepIn(ctx, s.db, tx, strconv.FormatInt(id, 10), cause, nil); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `UPDATE links SET due_at = 0 WHERE id = ? AND state = 'expired'`, id)
		return err
	})
}
