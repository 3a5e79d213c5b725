package backup

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// ListUnverifiedLinks writes a line for each link whose click limit is not used up. A restore may have lost clicks of
// any of these links, and such a link then lets that many more visitors through.
func ListUnverifiedLinks(ctx context.Context, d *db.DB, to io.Writer) error {
	domains, err := origin.ReadDomains(ctx, d)
	if err != nil {
		return err
	}
	type limited struct {
		domain, limit, spent int64
		code                 string
	}
	columns := func(l *limited) []any { return []any{&l.domain, &l.code, &l.limit, &l.spent} }
	out := bufio.NewWriter(to)
	write := func(l limited) error {
		domain, _ := domains.ByID(l.domain)
		_, err := fmt.Fprintf(out, "%s\t%d of %d clicks left\n", domain.ShortURL(l.code), l.limit-l.spent, l.limit)
		return err
	}
	err = sqlscan.Each(ctx, d, columns, write, `SELECT l.domain_id, l.code, l.max_clicks, COALESCE(a.spent, 0)
		FROM links l LEFT JOIN allowances a ON a.link_id = l.id
		WHERE l.max_clicks > COALESCE(a.spent, 0) AND l.deleted_seq = 0 AND l.expires_at NOT BETWEEN 1 AND ?
		ORDER BY l.id`, time.Now().UnixMilli())
	if err != nil {
		return err
	}
	return out.Flush()
}
