package edge

import (
	"context"
	"time"

	"github.com/edgelink/edgelink/internal/metrics"
)

// collectMetrics adds the edge's figures to a Prometheus scrape.
func (a *agent) collectMetrics(_ context.Context, s metrics.Scrape) {
	a.tiers.CollectMetrics(s)
	a.resolver.CollectMetrics(s)
	metrics.BoolGauge(s, "ready", "Whether /-/ready answers 200.", a.readiness.Check() == nil)
	metrics.Gauge(s, "hot_links", "Links in the hot set.", a.resolver.PinnedCount())
	if at := a.resolver.CurrentAt(); !at.IsZero() {
		const help = "The age of the last head of the change log that the edge has reached."
		metrics.Gauge(s, "change_lag_seconds", help, time.Since(at).Seconds())
	}
	if gateway := a.backends.gateway; gateway != nil {
		metrics.BoolGauge(
			s,
			"gateway_connected",
			"Whether the last heartbeat has reached a control plane.",
			gateway.IsConnected(),
		)
		metrics.Gauge(
			s,
			"gateway_round_trip_seconds",
			"The smoothed time of a heartbeat.",
			gateway.RoundTrip.Get().Seconds(),
		)
	}
	shipping := a.shipper.Stats()
	metrics.Gauge(s, "click_backlog_bytes", "How much of the access log is not yet counted.", shipping.BacklogBytes)
	metrics.Counter(s, "clicks_dropped", "Clicks lost to a full spool or disk.", shipping.Dropped)
	const diskFullHelp = "Whether the access log cannot be written, so that clicks are lost."
	metrics.BoolGauge(s, "disk_full", diskFullHelp, shipping.DiskFull)
	metrics.Counter(s, "log_lines_unreadable", "Lines of the access log that were skipped.", shipping.UnreadableLines)
	if a.front.certificates != nil {
		expiry := a.front.certificates.Set().EarliestExpiry().Unix()
		metrics.Gauge(s, "certificate_expiry_timestamp_seconds", "When the first certificate expires.", expiry)
	}
}
