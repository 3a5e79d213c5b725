package origin

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

// linksPerPage is small, because a takedown may have to wait while an edge stores one page.
const linksPerPage = 1000

// A LinkPage is a part of the listing of all addresses, the newest first. Its records were correct at its head.
type LinkPage struct {
	Head wire.Position `json:"head"`
	// Rows is empty at the end of the listing.
	Rows []LinkRow `json:"rows"`
}

// Next returns the row id below which the listing continues, or zero at its end.
func (p LinkPage) Next() (before int64) {
	if len(p.Rows) == 0 {
		return 0
	}
	return p.Rows[len(p.Rows)-1].RowID
}

// A LinkRow is the address of a link or of an alias. If the address has been deleted, its record does not exist.
type LinkRow struct {
	// RowID orders the listing.
	RowID  int64       `json:"n"`
	Record link.Record `json:"r"`
}

// ReadLinkPage returns the page of rows whose ids are below before. Deleted rows count towards its size, so that a
// page costs the same however many links have been deleted.
func ReadLinkPage(ctx context.Context, q sqlscan.Querier, before int64) (LinkPage, error) {
	const query = `
		SELECT h.epoch, h.seq, h.batch_id, ` + LinksComplete + `,
			COALESCE(a.id, 0), COALESCE(a.domain_id, 0), COALESCE(a.code, ''), ` + RecordColumns + `
		FROM change_head h LEFT JOIN (
			SELECT id, domain_id, code, alias_of, deleted_seq FROM links WHERE id < ? ORDER BY id DESC LIMIT ?
		) a ON TRUE
		LEFT` + JoinLinkOfAddress + `AND a.deleted_seq = 0
		WHERE h.id = 1`
	var page LinkPage
	complete := false
	columns := func(r *LinkRow) []any {
		head := []any{&page.Head.Epoch, &page.Head.Seq, &page.Head.BatchID, &complete}
		return slices.Concat(head, []any{&r.RowID, &r.Record.Domain, &r.Record.Code}, RecordFields(&r.Record))
	}
	collect := func(r LinkRow) error {
		if r.RowID != 0 {
			r.Record.Seq = page.Head.Seq
			page.Rows = append(page.Rows, r)
		}
		return nil
	}
	if err := sqlscan.Each(ctx, q, columns, collect, query, before, linksPerPage); err != nil {
		return LinkPage{}, fmt.Errorf("read a page of links: %w", err)
	}
	if !complete {
		return LinkPage{}, ErrIncomplete
	}
	slices.SortFunc(page.Rows, func(a, b LinkRow) int { return cmp.Compare(b.RowID, a.RowID) })
	return page, nil
}
