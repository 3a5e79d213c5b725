package policy

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/abuse"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

const day = 24 * time.Hour

// A quotaUse is a workspace's links, and how many it made on one day.
type quotaUse struct{ links, day, made int64 }

func dayOf(t time.Time) int64 { return t.Unix() / int64(day.Seconds()) }

func (s Standing) hasQuota() bool { return s.MaxLinks > 0 || s.MaxLinksPerDay > 0 }

// adjustQuota adds a link to a workspace's quota or takes one off, if it has a quota.
func (w *commitCheck) adjustQuota(ctx context.Context, workspace, n int64) error {
	if len(w.rules.standings) == 0 {
		return nil
	}
	s := w.rules.standings[abuse.Subject("workspace", workspace)]
	use := w.quotas[workspace]
	if !s.hasQuota() {
		return nil
	}
	if use == nil {
		use = &quotaUse{day: dayOf(w.tx.Now)}
		err := w.tx.QueryRowContext(ctx, `SELECT links, CASE WHEN day = ? THEN made ELSE 0 END FROM quota_use WHERE workspace_id = ?`, use.day, workspace).
			Scan(&use.links, &use.made)
		if err != nil {
			return fmt.Errorf("read a quota: %w", err)
		}
		w.quotas[workspace] = use
	}
	switch {
	case n > 0 && s.MaxLinks > 0 && use.links >= s.MaxLinks:
		return problem.New(
			http.StatusForbidden,
			"quota_exceeded",
			"the workspace has %d links, and its quota is %d",
			use.links,
			s.MaxLinks,
		)
	case n > 0 && s.MaxLinksPerDay > 0 && use.made >= s.MaxLinksPerDay:
		return problem.TooManyRequests(
			w.tx.Now.Truncate(day).Add(day).Sub(w.tx.Now),
			"daily_quota_exceeded",
			"the workspace has made its %d links for the day, which ends at midnight UTC",
			s.MaxLinksPerDay,
		)
	}
	use.links, use.made = use.links+n, use.made+max(n, 0)
	return nil
}

func (w *commitCheck) saveQuotas(ctx context.Context) error {
	for workspace, use := range w.quotas {
		if err := w.saveQuotaUse(ctx, w.tx, workspace, *use); err != nil {
			return err
		}
	}
	return nil
}

// startQuota counts a workspace's links once. Writes then keep the count.
func (w *Enforcer) startQuota(ctx context.Context, tx *changelog.Tx, workspace int64) error {
	use := quotaUse{day: dayOf(tx.Now)}
	err := tx.QueryRowContext(ctx, `SELECT COUNT(*), COUNT(CASE WHEN created_at >= ? THEN 1 END) FROM links`+w.db.Using("links_by_age")+`
		WHERE workspace_id = ? AND deleted_seq = 0`, tx.Now.Truncate(day).UnixMilli(), workspace).
		Scan(&use.links, &use.made)
	if err != nil {
		return fmt.Errorf("count a workspace's links: %w", err)
	}
	return w.saveQuotaUse(ctx, tx, workspace, use)
}

func (w *Enforcer) saveQuotaUse(ctx context.Context, tx *changelog.Tx, workspace int64, use quotaUse) error {
	return w.db.Upsert(
		ctx,
		tx.Tx,
		"quota_use (workspace_id, links, day, made)",
		[][]any{{workspace, use.links, use.day, use.made}},
		"links = new.links, day = new.day, made = new.made",
	)
}

// QuotaUse returns how many links each workspace has that has had a quota, by the subject of its standing.
func (d *Editor) QuotaUse(ctx context.Context, actor accounts.Actor) (map[string]int64, error) {
	if err := actor.Need(accounts.Moderate); err != nil {
		return nil, err
	}
	type row struct{ workspace, links int64 }
	rows, err := sqlscan.Select(ctx, d.db, func(r *row) []any { return []any{&r.workspace, &r.links} },
		`SELECT workspace_id, links FROM quota_use`)
	if err != nil {
		return nil, fmt.Errorf("read the use of quotas: %w", err)
	}
	use := map[string]int64{}
	for _, r := range rows {
		use[abuse.Subject("workspace", r.workspace)] = r.links
	}
	return use, nil
}
