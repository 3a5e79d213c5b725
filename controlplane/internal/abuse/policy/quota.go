package policy

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/abuse"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

const day = 24 * time.Hour

// A quotaUse counts a workspace's links, in all and on one day.
type quotaUse struct {
	links int64
	// day is a number of days since the Unix epoch, and created is how many links were made on that day.
	day     int64
	created int64
}

func dayOf(t time.Time) int64 { return t.Unix() / int64(day.Seconds()) }

func (s Standing) hasQuota() bool { return s.MaxLinks > 0 || s.MaxLinksPerDay > 0 }

// checkQuota returns an error if a workspace may not make another link.
func (s Standing) checkQuota(use quotaUse, now time.Time) error {
	if s.MaxLinks > 0 && use.links >= s.MaxLinks {
		return problem.New(http.StatusForbidden, "quota_exceeded",
			"the workspace has %d links, and its quota is %d", use.links, s.MaxLinks)
	}
	if s.MaxLinksPerDay > 0 && use.created >= s.MaxLinksPerDay {
		untilMidnight := now.Truncate(day).Add(day).Sub(now)
		return problem.TooManyRequests(untilMidnight, "daily_quota_exceeded",
			"the workspace has made its %d links for the day, which ends at midnight UTC", s.MaxLinksPerDay)
	}
	return nil
}

// adjustQuota counts a new link (delta is 1) or a deleted one (delta is -1), if the workspace has a quota. Deleting a
// link does not give back any of the daily quota.
func (c *commitCheck) adjustQuota(ctx context.Context, workspace, delta int64) error {
	if len(c.rules.standings) == 0 {
		return nil
	}
	standing := c.rules.standings[abuse.Subject("workspace", workspace)]
	if !standing.hasQuota() {
		return nil
	}
	use, err := c.quotaUseOf(ctx, workspace)
	if err != nil {
		return err
	}
	if delta > 0 {
		if err := standing.checkQuota(*use, c.tx.Now); err != nil {
			return err
		}
		use.created += delta
	}
	use.links += delta
	return nil
}

// quotaUseOf returns a workspace's counts, which it reads once per commit.
func (c *commitCheck) quotaUseOf(ctx context.Context, workspace int64) (*quotaUse, error) {
	if use := c.quotas[workspace]; use != nil {
		return use, nil
	}
	const query = `SELECT links, CASE WHEN day = ? THEN made ELSE 0 END FROM quota_use WHERE workspace_id = ?`
	use := &quotaUse{day: dayOf(c.tx.Now)}
	if err := c.tx.QueryRowContext(ctx, query, use.day, workspace).Scan(&use.links, &use.created); err != nil {
		return nil, fmt.Errorf("read a quota: %w", err)
	}
	c.quotas[workspace] = use
	return use, nil
}

// initQuotaUse counts a workspace's links when it gets a quota. From then on, each write updates the counts.
func initQuotaUse(ctx context.Context, d *db.DB, tx *changelog.Tx, workspace int64) error {
	query := `SELECT COUNT(*), COUNT(CASE WHEN created_at >= ? THEN 1 END) FROM links` + d.UseIndex("links_by_age") + `
		WHERE workspace_id = ? AND deleted_seq = 0`
	midnight := tx.Now.Truncate(day).UnixMilli()
	use := quotaUse{day: dayOf(tx.Now)}
	if err := tx.QueryRowContext(ctx, query, midnight, workspace).Scan(&use.links, &use.created); err != nil {
		return fmt.Errorf("count a workspace's links: %w", err)
	}
	return saveQuotaUse(ctx, d, tx, workspace, use)
}

func saveQuotaUse(ctx context.Context, d *db.DB, tx *changelog.Tx, workspace int64, use quotaUse) error {
	row := []any{workspace, use.links, use.day, use.created}
	return d.Upsert(ctx, tx.Tx, "quota_use (workspace_id, links, day, made)", [][]any{row},
		"links = new.links, day = new.day, made = new.made")
}

// QuotaUse returns the number of links of each workspace that has ever had a quota, by the subject of its standing.
func (ed *Editor) QuotaUse(ctx context.Context, actor accounts.Actor) (map[string]int64, error) {
	if err := actor.Need(accounts.Moderate); err != nil {
		return nil, err
	}
	type row struct{ workspace, links int64 }
	columns := func(r *row) []any { return []any{&r.workspace, &r.links} }
	rows, err := sqlscan.Select(ctx, ed.db, columns, `SELECT workspace_id, links FROM quota_use`)
	if err != nil {
		return nil, fmt.Errorf("read the use of quotas: %w", err)
	}
	use := map[string]int64{}
	for _, r := range rows {
		use[abuse.Subject("workspace", r.workspace)] = r.links
	}
	return use, nil
}
