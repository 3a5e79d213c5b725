package clicks

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// clickHouseColumns returns a column for each field and each extra value of a [clickHouseRow]. An existing table gets
// the columns that it lacks. The types are those that old servers have too.
func clickHouseColumns() []string {
	columns := []string{
		"id String", "time DateTime('UTC')", "millisecond UInt16", "workspace_id UInt64", "link_id UInt64",
		"domain String", "code String", "target String", "bot String", "visitor String", "network String",
		"country String", "region String", "city String", "referrer String", "channel String",
		"device String", "os String", "browser String", "app String", "user_agent String", "edge String",
	}
	for _, name := range ExtraColumns() {
		columns = append(columns, name+" String")
	}
	return columns
}

// prepareTable creates the table, or adds its missing columns. It leaves alone any columns that it does not know.
func (h *ClickHouse) prepareTable(ctx context.Context) error {
	// A click that comes twice has the same sorting key, so merges and FINAL drop the copy.
	create := `CREATE TABLE IF NOT EXISTS clicks (` + strings.Join(clickHouseColumns(), ", ") + `)
		ENGINE = ReplacingMergeTree() PARTITION BY toYYYYMM(time) ORDER BY (link_id, time, id)`
	if _, err := h.query(ctx, strings.NewReader(create)); err != nil {
		return err
	}
	description, err := h.query(ctx, strings.NewReader(`DESCRIBE TABLE clicks FORMAT TabSeparated`))
	if err != nil {
		return err
	}
	var present, additions []string
	for line := range strings.Lines(description) {
		name, _, _ := strings.Cut(line, "\t")
		present = append(present, name)
	}
	for _, column := range clickHouseColumns() {
		if name, _, _ := strings.Cut(column, " "); !slices.Contains(present, name) {
			additions = append(additions, "ADD COLUMN "+column)
		}
	}
	if len(additions) == 0 {
		return nil
	}
	// If another control plane has just added them, this fails, and the next attempt finds them there.
	alter := "ALTER TABLE clicks " + strings.Join(additions, ", ")
	if _, err := h.query(ctx, strings.NewReader(alter)); err != nil {
		return fmt.Errorf("%s: %w", alter, err)
	}
	return nil
}
