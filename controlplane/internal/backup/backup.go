// Package backup copies the whole database to a file and back, on any of the engines, and
// makes a database that has gone back in time safe to go on from.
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

// A chunk ends at so many rows or bytes.
const chunkRows, chunkBytes = 5000, 4 << 20

// rebuilt is the tables that are of no use in another epoch. The head is in the header.
var rebuilt = []string{"change_head", "changes", "leases", "filters", "filter_parts"}

type header struct {
	Version int
	Made    time.Time
	Seq     int64
}

type chunk struct {
	Table   string
	Columns []string
	Rows    [][]any
}

// Write reads the database as it is at one moment, while it is in use.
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
	packed := gzip.NewWriter(to)
	out := gob.NewEncoder(packed)
	err = d.Snapshot(ctx, func(tx *sql.Tx) error {
		made := time.Now()
		seq, err := readHeadSeq(ctx, tx)
		if err == nil {
			err = out.Encode(header{version, made, seq})
		}
		for _, table := range db.Tables(version) {
			if err == nil && !slices.Contains(rebuilt, table) {
				err = writeTable(ctx, d, tx, table, out)
			}
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("back up the database: %w", err)
	}
	if err := out.Encode(chunk{}); err != nil {
		return err
	}
	return packed.Close()
}

// readHeadSeq returns the last sequence of the change log, from a schema of any version.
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
		row, bytes, err := scan(rows, types)
		if err != nil {
			return err
		}
		if c.Rows, size = append(c.Rows, row), size+bytes; len(c.Rows) == chunkRows || size > chunkBytes {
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

// scan returns text as strings and all else as it comes, since SQLite tells text from bytes.
func scan(rows *sql.Rows, types []*sql.ColumnType) (row []any, size int, _ error) {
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
		case nil: // an empty blob; no column is NULL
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
