package testbed

import (
	"archive/zip"
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/edgelink/edgelink/internal/packed"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// Holds reports whether data has a text, ignoring case. It also looks inside the encodings in which Edgelink stores
// data: S2 blocks, the details of rollups, base64 in a JSON string, and zip archives.
func Holds(data []byte, text string) bool {
	if bytes.Contains(bytes.ToLower(data), []byte(strings.ToLower(text))) {
		return true
	}
	return slices.ContainsFunc(unpack(data), func(inner []byte) bool { return Holds(inner, text) })
}

// unpack returns what data holds, in each encoding that data may have.
func unpack(data []byte) (inner [][]byte) {
	details := packed.NewReader(data)
	details.Int()
	for _, block := range [][]byte{data, details.Bytes()} {
		if size, err := s2.DecodedLen(block); err != nil || size > 64<<20 {
			continue
		}
		if decoded, err := s2.Decode(nil, block); err == nil && len(decoded) > 0 {
			inner = append(inner, decoded)
		}
	}
	var binary []byte
	if json.Unmarshal(data, &binary) == nil && len(binary) > 0 {
		inner = append(inner, binary)
	}
	if archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data))); err == nil {
		for _, file := range archive.File {
			content, _ := fs.ReadFile(archive, file.Name) // A folder has no content.
			inner = append(inner, content)
		}
	}
	return inner
}

// SearchTables returns the sorted names of the tables of a SQLite or MySQL database that hold a text.
func SearchTables(ctx context.Context, db *sql.DB, text string) (found []string, _ error) {
	tables, err := sqlscan.Select(ctx, db, sqlscan.One[string], `SELECT name FROM sqlite_schema WHERE type = 'table'`)
	if err != nil {
		tables, err = sqlscan.Select(ctx, db, sqlscan.One[string], `SHOW TABLES`)
	}
	if err != nil {
		return nil, err
	}
	for _, table := range slices.Sorted(slices.Values(tables)) {
		holds, err := searchTable(ctx, db, table, text)
		if err != nil {
			return nil, fmt.Errorf("search %s: %w", table, err)
		}
		if holds {
			found = append(found, table)
		}
	}
	return found, nil
}

func searchTable(ctx context.Context, db *sql.DB, table, text string) (bool, error) {
	rows, err := db.QueryContext(ctx, `SELECT * FROM `+table)
	if err != nil {
		return false, err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return false, err
	}
	values := make([][]byte, len(names))
	into := make([]any, len(names))
	for i := range values {
		into[i] = &values[i]
	}
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return false, err
		}
		if slices.ContainsFunc(values, func(value []byte) bool { return Holds(value, text) }) {
			return true, nil
		}
	}
	return false, rows.Err()
}

// SearchFiles returns the paths of the files below a folder that hold a text. No SQLite database in the folder may be
// open in this process, because closing a file drops the process's locks on it.
func SearchFiles(dir, text string) (found []string, _ error) {
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		var data []byte
		if err == nil && entry.Type().IsRegular() {
			data, err = os.ReadFile(path)
		}
		if Holds(data, text) {
			found = append(found, path)
		}
		if errors.Is(err, fs.ErrNotExist) { // A running server may delete a file at any time.
			return nil
		}
		return err
	})
	return found, err
}

// SearchClickStream returns how many messages of the stream of clicks hold a text.
func SearchClickStream(ctx context.Context, nc *nats.Conn, text string) (found int, _ error) {
	js, err := jetstream.New(nc)
	if err != nil {
		return 0, err
	}
	stream, err := js.Stream(ctx, "EDGELINK_CLICKS")
	if err != nil {
		return 0, err
	}
	for seq := uint64(1); seq <= stream.CachedInfo().State.LastSeq; seq++ {
		msg, err := stream.GetMsg(ctx, seq)
		if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
			return 0, err
		}
		if err == nil && Holds(msg.Data, text) {
			found++
		}
	}
	return found, nil
}
