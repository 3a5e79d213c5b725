package rollupstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs/quarantine"
	"github.com/edgelink/edgelink/internal/packed"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// badRollups holds damaged rollups. A key is the scope key's name, the start, the end and a digest of the data, with
// tabs between them.
var badRollups = quarantine.Queue{Name: "tallies"}

type damagedRow struct {
	Row
	cause error
}

// DamagedRows collects the stored rollups that cannot be decoded, because they cannot be written to the quarantine
// while the query that reads them is open.
type DamagedRows []damagedRow

// MergeOrCollect merges a row into a rollup, or collects the row if it is damaged. A row of a newer format is an error.
func (d *DamagedRows) MergeOrCollect(into *rollup.Rollup, r Row) (merged bool, _ error) {
	err := into.MergeStored(r.Stored)
	if errors.Is(err, packed.ErrDamaged) {
		*d = append(*d, damagedRow{Row: r, cause: err})
		return false, nil
	}
	return err == nil, err
}

// Quarantine copies the rows to the quarantine.
func (d *DamagedRows) Quarantine(ctx context.Context, database *db.DB, tx *sql.Tx) error {
	for _, r := range *d {
		var data packed.Writer
		data.Bytes(r.Series)
		data.Bytes(r.Details)
		key := fmt.Sprintf("%s\t%d\t%d\t%x", r.scope.name, r.From, r.To, db.Digest(data))
		if err := badRollups.KeepIn(ctx, database, tx, key, r.cause, data); err != nil {
			return err
		}
	}
	return nil
}

// HasQuarantined reports whether the quarantine holds a rollup of a scope that overlaps a span.
func HasQuarantined(ctx context.Context, q sqlscan.Querier, scope clicks.Scope, span rollup.Span) (bool, error) {
	keys, err := badRollups.Kept(ctx, q, keyOf(scope).name+"\t")
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(keys, func(key string) bool {
		_, lost := parseQuarantineKey(key)
		return lost.From < span.To && lost.To > span.From
	}), nil
}

// HasQuarantined reports whether the quarantine holds a rollup of one of the links that overlaps a span.
func (s *LinkSet) HasQuarantined(ctx context.Context, q sqlscan.Querier, span rollup.Span) (bool, error) {
	keys, err := badRollups.Kept(ctx, q, linkKeyPrefix)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(keys, func(key string) bool {
		name, lost := parseQuarantineKey(key)
		return s.byKeyName[name] != 0 && lost.From < span.To && lost.To > span.From
	}), nil
}

// parseQuarantineKey returns the scope key's name and the span of a quarantined rollup. A malformed key gives a span
// that overlaps no other.
func parseQuarantineKey(key string) (name string, span rollup.Span) {
	name, rest, _ := strings.Cut(key, "\t")
	if _, err := fmt.Sscan(rest, &span.From, &span.To); err != nil {
		return name, rollup.Span{From: rollup.Always.To, To: rollup.Always.From}
	}
	return name, span
}
