package health

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/cdnlogs"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/registry"
	"github.com/edgelink/edgelink/controlplane/internal/outbound/cdn"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/release"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	checkTimeout = 3 * time.Second
	// An edge is behind past these. Its backlog is usually about a second's worth.
	maxLag, maxBacklogBytes = 2 * wire.MaxBatch, 200 << 20
	maxClockOffset          = 2 * time.Second
	maxPurgeWait            = time.Minute
)

// A Finding is what a check has come to.
type Finding struct {
	Subject string `json:"subject" example:"redis"`
	Level   string `json:"level" enum:"ok,warning,problem"`
	Text    string `json:"text"`
	Fix     string `json:"fix,omitempty"`
}

// An findingList collects the findings on one subject.
type findingList struct {
	subject  string
	findings []Finding
}

func (e *findingList) warn(fix, format string, args ...any) {
	e.findings = append(e.findings, Finding{e.subject, "warning", fmt.Sprintf(format, args...), fix})
}

func (e *findingList) fail(fix, format string, args ...any) {
	e.findings = append(e.findings, Finding{e.subject, "problem", fmt.Sprintf(format, args...), fix})
}

// ok sums up a subject that nothing has been found on.
func (e *findingList) ok(format string, args ...any) {
	if len(e.findings) == 0 {
		e.findings = []Finding{{e.subject, "ok", fmt.Sprintf(format, args...), ""}}
	}
}

// Diagnose changes nothing, and reaches only the installation's own backends.
func (w *Monitor) Diagnose(ctx context.Context, actor accounts.Actor) (findings []Finding, _ error) {
	if err := actor.Need(accounts.Administer); err != nil {
		return nil, err
	}
	for _, check := range []struct {
		subject string
		run     func(context.Context, *findingList) error
	}{
		{"database", w.checkDatabase}, {"replica", w.checkReplica}, {"redis", w.checkRedis}, {"nats", w.checkNATS},
		{"edges", w.checkEdges}, {"domains", w.checkDomains}, {"cdn", w.checkCDNs}, {"proxy", w.checkProxies},
		{"quarantine", w.checkQuarantine},
	} {
		ctx, cancel := context.WithTimeout(ctx, checkTimeout)
		e := &findingList{subject: check.subject}
		if err := check.run(ctx, e); err != nil {
			e.fail(
				"See that it runs, and that this control plane has its address, password and certificate.",
				"It cannot be checked: %v",
				err,
			)
		}
		cancel()
		findings = append(findings, e.findings...)
	}
	return findings, nil
}

func (w *Monitor) checkEdges(ctx context.Context, e *findingList) error {
	edges, err := w.Registry.Edges(ctx)
	if err != nil {
		return err
	}
	if len(edges) == 0 {
		e.fail(
			"Start edgelink-edge with this database and this NATS server, and read its log.",
			"No edge is registered, so no link is served.",
		)
	}
	names := map[string]int{}
	for _, edge := range edges {
		if names[edge.Name]++; names[edge.Name] == 2 {
			e.warn(
				"Give each its own --name, or none.",
				"Several edges are named %s, and receipts cannot tell them apart.",
				edge.Name,
			)
		}
		checkEdge(edge, e)
	}
	e.ok("%d registered, all in contact and up to date.", len(edges))
	return nil
}

func checkEdge(edge registry.Edge, e *findingList) {
	if !edge.Live {
		e.fail("Start it, or check its way to NATS. If it is gone for good: edgelink edges remove "+edge.ID,
			"%s has been silent since %s, so no receipt is confirmed.", edge.Name, edge.LastSeen.Format(time.RFC3339))
		return
	}
	if edge.WireVersion < wire.Version {
		e.fail("Upgrade it.", "%s runs %s, which cannot read this control plane's changes.", edge.Name, edge.Software)
	} else if edge.Software != release.Version() {
		e.warn(
			"Finish the upgrade.",
			"%s runs %s, and this control plane %s.",
			edge.Name,
			edge.Software,
			release.Version(),
		)
	}
	if edge.Lag > maxLag {
		e.fail("Read its log, and check its way to the database.", "%s is %d changes behind.", edge.Name, edge.Lag)
	}
	if offset := time.Duration(edge.ClockOffset) * time.Millisecond; offset.Abs() > maxClockOffset {
		e.warn(
			"Run NTP on both machines.",
			"The clock of %s is off by %s, which moves expiry and the times of clicks.",
			edge.Name,
			offset,
		)
	}
	if edge.DiskFull {
		e.fail("Make room on the disk of its --data folder.",
			"The disk of %s is full or takes no writes. It still redirects, but the clicks are lost.", edge.Name)
	}
	if edge.Dropped > 0 {
		e.fail("Make room on its disk, or raise its --spool-mb. The count starts again with the agent.",
			"%s has dropped %d clicks, as its spool or its disk was full.", edge.Name, edge.Dropped)
	}
	if edge.BacklogBytes > maxBacklogBytes {
		e.warn(
			"Check NATS, and the control planes' logs.",
			"%s holds %s of clicks that are not counted.",
			edge.Name,
			humanize.Bytes(uint64(edge.BacklogBytes)),
		)
	}
}

// checkProxies only warns, as any machine in a private network can pass for a proxy.
func (w *Monitor) checkProxies(ctx context.Context, e *findingList) error {
	const fix = "If it is your proxy, start %s with --trusted-proxy %s."
	if proxy := w.Proxies.RecentUntrusted(); proxy != "" {
		e.warn(fmt.Sprintf(fix, "the control planes", proxy),
			"The admin port is reached through %s, which is not trusted, so its users share rate limits.", proxy)
	}
	edges, err := w.Registry.Edges(ctx)
	if err != nil {
		return err
	}
	for _, edge := range edges {
		if edge.UntrustedProxy != "" {
			e.warn(fmt.Sprintf(fix, edge.Name, edge.UntrustedProxy),
				"Visitors reach %s through %s, which is not trusted, so they share rate limits and have no location.",
				edge.Name, edge.UntrustedProxy)
		}
	}
	return nil
}

func (w *Monitor) checkDomains(ctx context.Context, e *findingList) error {
	var provisional bool
	all, err := origin.ReadDomains(ctx, w.DB)
	if err = cmp.Or(
		err,
		w.DB.QueryRowContext(ctx, `SELECT provisional FROM domains WHERE is_default`).Scan(&provisional),
	); err != nil {
		return err
	}
	if provisional {
		e.warn(
			"Start the control planes with --domain. The links move along.",
			"No short domain is named, so links begin with %s.",
			all.Default().ShortURL(""),
		)
	}
	if !provisional && !strings.HasPrefix(w.AdminURL, "https://") {
		e.warn(
			"Serve it over TLS, and give that address as --admin-url.",
			"The console has no HTTPS address, so its cookies are not marked secure.",
		)
	}
	e.ok("%d, and the default is %s.", len(all), all.Default().ShortURL(""))
	return nil
}

func (w *Monitor) checkCDNs(ctx context.Context, e *findingList) error {
	all, err := origin.ReadDomains(ctx, w.DB)
	cacheStates, cachingErr := cdn.ReadCacheStates(ctx, w.DB)
	backlogs, backlogErr := w.Purger.Backlogs(ctx)
	if err = cmp.Or(err, cachingErr, backlogErr); err != nil {
		return err
	}
	behind := 0
	now := time.Now().UnixMilli()
	for _, d := range all {
		if d.CDN.Provider == "" {
			continue
		}
		behind++
		if d.CDN.SecretDigests == "" {
			e.warn(
				"Set one with edgelink cdn set --origin-secret, or list the CDN in the edges' --trusted-proxy and shut out all others.",
				"%s has no origin secret, so its edges answer whoever goes round the CDN.",
				d.Host,
			)
		}
		if b := backlogs[d.ID]; b.Failure != "" {
			e.fail(
				"Give the account again with edgelink cdn set. A private address needs the control planes' --allow-network.",
				"Purging %s fails: %s",
				d.Host,
				b.Failure,
			)
		} else if b.Waiting > 0 && time.Since(b.Since) > maxPurgeWait {
			e.warn(
				"If the provider's plan allows more, say so with edgelink cdn set.",
				"%d purges of %s are waiting for the provider's limit.",
				b.Waiting,
				d.Host,
			)
		}
		if missing, err := cdnlogs.HasGap(
			ctx,
			w.DB,
			d.ID,
			cacheStates[d.ID],
			wire.Range{From: now - 1000, To: now},
		); err != nil {
			return err
		} else if missing {
			e.warn("Send its logs to /api/v1/cdn/logs.", "The CDN of %s answers clicks that are not counted.", d.Host)
		}
	}
	if behind > 0 {
		e.ok("Domains behind one: %d. No purge is late.", behind)
	}
	return nil
}
