package health

import (
	"context"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/jobs/quarantine"
	"github.com/edgelink/edgelink/internal/metrics"
)

// keptWarning is how long the doctor warns of a kept item. The item itself stays until the operator deletes it.
const keptWarning = 7 * 24 * time.Hour

func (m *Monitor) checkQuarantine(ctx context.Context, list *findingList) error {
	counts, err := quarantine.Counts(ctx, m.DB)
	if err != nil {
		return err
	}
	var kept int64
	for _, c := range counts {
		kept += c.Kept
		if c.Postponed > 0 || time.Since(c.Newest) < keptWarning {
			list.warn(`Find "an item is set aside" in the control planes' logs, or read the table quarantine.`,
				"The queue %q has set items aside: %d to try again, and %d kept.", c.Queue, c.Postponed, c.Kept)
		}
	}
	list.ok("No item waits for another try, and %d older ones are kept.", kept)
	return nil
}

// collectQuarantine adds no metrics while the database is down. The metric database_up shows that.
func (m *Monitor) collectQuarantine(ctx context.Context, s metrics.Scrape) {
	counts, err := quarantine.Counts(ctx, m.DB)
	if err != nil {
		return
	}
	var postponed, kept int64
	for _, c := range counts {
		postponed += c.Postponed
		kept += c.Kept
	}
	const help = "Items that background work has set aside."
	metrics.Gauge(s, "quarantined_items", help, postponed, "state", "postponed")
	metrics.Gauge(s, "quarantined_items", help, kept, "state", "kept")
}
