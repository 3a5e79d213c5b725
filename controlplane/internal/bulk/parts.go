package bulk

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"

	"github.com/klauspost/compress/s2"

	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// partBytes ends a part that has not come to a batch of links.
const partBytes = 1 << 20

// A shelf holds parts of one type, as compressed JSON.
type shelf[T any] string

// An executor is the pool or a transaction.
type executor interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

func (s shelf[T]) put(ctx context.Context, to executor, job int64, part int, value T) error {
	_, err := to.ExecContext(
		ctx,
		`REPLACE INTO bulk_parts (job_id, shelf, part, data) VALUES (?, ?, ?, ?)`,
		job,
		string(s),
		part,
		s2.Encode(nil, plainjson.Encode(value)),
	)
	if err != nil {
		return fmt.Errorf("store a job's %s: %w", s, err)
	}
	return nil
}

// get fails with [sql.ErrNoRows] past the last part.
func (s shelf[T]) get(ctx context.Context, q sqlscan.Querier, job int64, part int) (value T, err error) {
	var data []byte
	err = q.QueryRowContext(ctx, `SELECT data FROM bulk_parts WHERE job_id = ? AND shelf = ? AND part = ?`, job, string(s), part).
		Scan(&data)
	if err == nil {
		data, err = s2.Decode(nil, data)
	}
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	if err != nil {
		return value, fmt.Errorf("read a job's %s: %w", s, err)
	}
	return value, nil
}
