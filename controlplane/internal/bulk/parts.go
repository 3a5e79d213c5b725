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

// A PartSet names a numbered sequence of values that belongs to a job, such as an import's rows. Each value is stored
// as compressed JSON in the table bulk_parts, whose column shelf holds the set's name.
type PartSet[T any] string

// An Executor is the connection pool or a transaction.
type Executor interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// Put stores one part of a job, in place of any earlier value.
func (s PartSet[T]) Put(ctx context.Context, to Executor, job int64, part int, value T) error {
	data := s2.Encode(nil, plainjson.Encode(value))
	_, err := to.ExecContext(ctx, `REPLACE INTO bulk_parts (job_id, shelf, part, data) VALUES (?, ?, ?, ?)`,
		job, string(s), part, data)
	if err != nil {
		return fmt.Errorf("store a job's %s: %w", s, err)
	}
	return nil
}

// Get returns one part of a job. It fails with [sql.ErrNoRows] past the last part.
func (s PartSet[T]) Get(ctx context.Context, q sqlscan.Querier, job int64, part int) (value T, err error) {
	const query = `SELECT data FROM bulk_parts WHERE job_id = ? AND shelf = ? AND part = ?`
	var data []byte
	err = q.QueryRowContext(ctx, query, job, string(s), part).Scan(&data)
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

// Last returns the number of a job's last part. It fails if the job has no part in the set.
func (s PartSet[T]) Last(ctx context.Context, q sqlscan.Querier, job int64) (part int, _ error) {
	const query = `SELECT MAX(part) FROM bulk_parts WHERE job_id = ? AND shelf = ?`
	if err := q.QueryRowContext(ctx, query, job, string(s)).Scan(&part); err != nil {
		return 0, fmt.Errorf("find a job's %s: %w", s, err)
	}
	return part, nil
}
