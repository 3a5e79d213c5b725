package origin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

// FoldedCodes is the result of looking up some folded keys at one position of the change log.
type FoldedCodes struct {
	Head wire.Position `json:"head"`
	// Codes maps a folded code to a code of the only link that has it in any case. A folded code is left out if no link
	// has it, or if several do.
	Codes map[string]string `json:"codes"`
}

// ReadFoldedCodes looks up some keys of one domain without regard to case. Each key must be a [link.Key.Folded]. The
// result is right only if its head has reached the domain's [link.Domain.IgnoreCaseSeq].
func ReadFoldedCodes(ctx context.Context, q sqlscan.Querier, keys []link.Key) (FoldedCodes, error) {
	args := []any{keys[0].Domain}
	for _, key := range keys {
		args = append(args, key.Code)
	}
	addressesBy := func(column string) string {
		return `SELECT ` + column + ` AS folded, code, COALESCE(NULLIF(alias_of, 0), id) AS link_id FROM links
			WHERE domain_id = ? AND ` + column + ` IN (?` + strings.Repeat(", ?", len(keys)-1) + `) AND deleted_seq = 0`
	}
	// A row has no folded_code if that would equal its code, so both columns are searched.
	query := `SELECT h.epoch, h.seq, h.batch_id, ` + LinksComplete + `, COALESCE(f.folded, ''), COALESCE(f.code, '')
		FROM change_head h LEFT JOIN (
			SELECT folded, MIN(code) AS code
			FROM (` + addressesBy("code") + ` UNION ALL ` + addressesBy("folded_code") + `) addresses
			GROUP BY folded HAVING MIN(link_id) = MAX(link_id)
		) f ON TRUE
		WHERE h.id = 1`

	type row struct{ folded, code string }
	read := FoldedCodes{Codes: make(map[string]string, len(keys))}
	complete := false
	columns := func(r *row) []any {
		return []any{&read.Head.Epoch, &read.Head.Seq, &read.Head.BatchID, &complete, &r.folded, &r.code}
	}
	collect := func(r row) error {
		read.Codes[r.folded] = r.code
		return nil
	}
	if err := sqlscan.Each(ctx, q, columns, collect, query, slices.Concat(args, args)...); err != nil {
		return FoldedCodes{}, fmt.Errorf("read codes in any case: %w", err)
	}
	if !complete {
		return FoldedCodes{}, ErrIncomplete
	}
	return read, nil
}
