package db

import (
	"context"
	"fmt"
	"regexp"
	"slices"
)

// SQLite uses one error code for both of these, so they are matched by their text.
var (
	sqliteTableExists = regexp.MustCompile(`table \w+ already exists`)
	sqliteIndexExists = regexp.MustCompile(`index \w+ already exists`)
)

// execUnlessDone runs a migration's statement, and accepts that its work has been done already. That
// happens on MySQL after an interruption. It also happens on either database after an earlier release
// has restored a backup over this schema, and has left the tables that it did not know.
func execUnlessDone(ctx context.Context, s migrationConn, statement string) error {
	_, err := s.ExecContext(ctx, statement)
	switch {
	case err == nil:
		return nil
	case isMySQLError(err, errTableExists), sqliteTableExists.MatchString(err.Error()):
		return checkFreshTable(ctx, s, statement)
	case isMySQLError(err, errColumnExists, errIndexExists, errNothingToDrop, errNoTableToDrop),
		sqliteIndexExists.MatchString(err.Error()):
		return nil
	}
	return err
}

var columnDefinition = regexp.MustCompile(`[(,]\s*([a-z]\w*)\s+[A-Z]+\b[^,]*NULL`)

// checkFreshTable returns nil if the table that a statement creates is as the statement leaves it:
// with those columns and no rows. Any other table of that name holds data that is not ours to reuse.
func checkFreshTable(ctx context.Context, s migrationConn, statement string) error {
	created := createTable.FindStringSubmatch(statement)
	if created == nil {
		return fmt.Errorf("a table exists already for: %s", statement)
	}
	rows, err := s.QueryContext(ctx, `SELECT * FROM `+created[1]+` LIMIT 1`)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	var defined []string
	for _, definition := range columnDefinition.FindAllStringSubmatch(statement, -1) {
		defined = append(defined, definition[1])
	}
	if rows.Next() || !slices.Equal(columns, defined) {
		return fmt.Errorf("the table %s exists already, with rows or with other columns; if a later release left it "+
			"when you went back, drop it, or restore a backup into an empty database; if it is another program's, "+
			"give Edgelink a database of its own", created[1])
	}
	return rows.Err()
}
