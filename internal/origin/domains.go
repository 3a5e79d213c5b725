package origin

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// ReadDomains returns all short domains, oldest first.
func ReadDomains(ctx context.Context, q sqlscan.Querier) (link.Domains, error) {
	const query = `
		SELECT id, scheme, host, port, is_default, site_seq, workspace_id,
			code_strategy, code_length, code_alphabet, cdn, ignore_case_seq
		FROM domains ORDER BY id`
	columns := func(d *link.Domain) []any {
		return []any{
			&d.ID, &d.Scheme, &d.Host, &d.Port, &d.Default, &d.SiteSeq, &d.Workspace,
			&d.Codes.Strategy, &d.Codes.Length, &d.Codes.Alphabet, sqlscan.JSON(&d.CDN), &d.IgnoreCaseSeq,
		}
	}
	ds, err := sqlscan.Select(ctx, q, columns, query)
	if err != nil {
		return nil, fmt.Errorf("read domains: %w", err)
	}
	return ds, nil
}

// ReadSite returns what a domain serves besides links, which may be nothing.
func ReadSite(ctx context.Context, q sqlscan.Querier, domain int64) (site link.Site, err error) {
	// A domain whose site_seq is set has a row in sites, unless a dump is still being loaded.
	const query = `
		SELECT s.body, d.site_seq = 0 OR s.body IS NOT NULL
		FROM domains d LEFT JOIN sites s ON s.domain_id = d.id
		WHERE d.id = ?`
	var complete bool
	err = q.QueryRowContext(ctx, query, domain).Scan(sqlscan.JSON(&site), &complete)
	if err == nil && !complete {
		err = sql.ErrNoRows
	}
	if err != nil {
		return site, fmt.Errorf("read a domain's site: %w", err)
	}
	return site, nil
}
