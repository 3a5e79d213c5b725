// Package backup copies the whole database to a file and back, on any of the database engines. It also makes a
// database that has lost commits safe to use again, by starting a new epoch.
//
// A backup is a line that names its format, and then a gzip stream of gob values: a header,
// chunks of rows, and an empty chunk.
package backup

import (
	"context"
	"database/sql"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

const magic = "edgelink backup 1\n"

// A chunk ends when it reaches either of these limits.
const (
	chunkRows  = 5000
	chunkBytes = 4 << 20
)

// skippedTables are not backed up, because their rows are of no use in a new epoch. The header records the head of
// the change log.
var skippedTables = []string{"change_head", "changes", "leases", "filters", "filter_parts"}

// A header is the first value of a backup. Gob matches fields by name, so the fields of header and chunk must keep
// their names.
type header struct {
	// Version is the version of the schema.
	Version int
	Made    time.Time
	// Seq is the head of the change log.
	Seq int64
}

// A chunk holds consecutive rows of one table. A chunk without a table ends the backup.
type chunk struct {
	Table   string
	Columns []string
	Rows    [][]any
}

// Write writes a backup from a consistent snapshot of the database, which may stay in use.
func Write(ctx context.Context, d *db.DB, to io.Writer) error {
	version, err := d.Version(ctx)
	switch {
	case err != nil:
		return err
	case version == 0:
		return errors.New("the database is empty")
	case version > db.NewestVersion():
		return errors.New("the database is of a later release; back it up with that")
	}
	if err := CheckWhole(ctx, d); err != nil {
		return err
	}
	if _, err := io.WriteString(to, magic); err != nil {
		return err
	}
	compressed := gzip.NewWriter(to)
	out := gob.NewEncoder(compressed)
	err = d.Snapshot(ctx, func(tx *sql.Tx) error { return writeSnapshot(ctx, d, tx, version, out) })
	if err != nil {
		return fmt.Errorf("back up the database: %w", err)
	}
	if err := out.Encode(chunk{}); err != nil {
		return err
	}
	return compressed.Close()
}

func writeSnapshot(ctx context.Context, d *db.DB, tx *sql.Tx, version int, out *gob.Encoder) error {
	made := time.Now()
	seq, err := readHeadSeq(ctx, tx)
	if err != nil {
		return err
	}
	if err := out.Encode(header{Version: version, Made: made, Seq: seq}); err != nil {
		return err
	}
	for _, table := range db.Tables(version) {
		if slices.Contains(skippedTables, table) {
			continue
		}
		if err := writeTable(ctx, d, tx, table, out); err != nil {
			return err
		}
	}
	return nil
}

// readHeadSeq returns the last sequence number of the change log. It works on every version of the schema.
func readHeadSeq(ctx context.Context, q sqlscan.Querier) (seq int64, _ error) {
	if err := q.QueryRowContext(ctx, `SELECT seq FROM change_head`).Scan(&seq); err != nil {
		return 0, fmt.Errorf("read the head of the change log, which a whole database has: %w", err)
	}
	return seq, nil
}

func writeTable(ctx context.Context, d *db.DB, tx *sql.Tx, table string, out *gob.Encoder) error {
	if err := d.ExtendTimeouts(ctx, tx); err != nil {
		return err
	}
	rows, err := tx.QueryContext(ctx, `SELECT * FROM `+table)
	if err != nil {
		return err
	}
	defer rows.Close()
	types, err := rows.ColumnTypes()
	if err != nil {
		return err
	}
	c := chunk{Table: table}
	size := 0
	for _, t := range types {
		c.Columns = append(c.Columns, t.Name())
	}
	for rows.Next() {
		row, bytes, err := scanRow(rows, types)
		if err != nil {
			return err
		}
		c.Rows = append(c.Rows, row)
		size += bytes
		if len(c.Rows) == chunkRows || size > chunkBytes {
			if err := out.Encode(c); err != nil {
				return err
			}
			c.Rows = nil
			size = 0
		}
	}
	if err := rows.Err(); err != nil {
		return err
	}
	return out.Encode(c)
}

// scanRow returns a row and about how many bytes it holds. Text becomes a string and a blob stays bytes, because
// SQLite stores the two differently.
func scanRow(rows *sql.Rows, types []*sql.ColumnType) (row []any, size int, _ error) {
	row = make([]any, len(types))
	into := make([]any, len(types))
	for i := range row {
		into[i] = &row[i]
	}
	if err := rows.Scan(into...); err != nil {
		return nil, 0, err
	}
	for i, value := range row {
		switch v := value.(type) {
		case nil: // No column is nullable, so this is an empty blob.
			row[i] = ""
		case string:
			size += len(v)
		case []byte:
			size += len(v)
			if len(v) == 0 || !strings.Contains(types[i].DatabaseTypeName(), "BLOB") {
				row[i] = string(v)
			}
		}
	}
	return row, size, nil
}
