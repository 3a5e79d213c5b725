package health

import (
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
	// maxLag is how many changes an edge may be behind.
	maxLag = 2 * wire.MaxBatch
	// maxBacklogBytes bounds an edge's uncounted clicks. A healthy edge holds about one second of them.
	maxBacklogBytes = 200 << 20
	maxClockOffset  = 2 * time.Second
	maxPurgeWait    = time.Minute
)

// A Finding is one result of a check, with advice if something is wrong.
type Finding struct {
	Subject string `json:"subject" example:"redis"`
	Level   string `json:"level" enum:"ok,warning,problem"`
	Text    string `json:"text"`
	Fix     string `json:"fix,omitempty"`
}

// A findingList collects the findings on one subject.
type findingList struct {
	subject  string
	findings []Finding
}

func (list *findingList) add(level, text, fix string) {
	list.findings = append(list.findings, Finding{Subject: list.subject, Level: level, Text: text, Fix: fix})
}

func (list *findingList) warn(fix, format string, args ...any) {
	list.add("warning", fmt.Sprintf(format, args...), fix)
}

func (list *findingList) fail(fix, format string, args ...any) {
	list.add("problem", fmt.Sprintf(format, args...), fix)
}

// ok adds a summary if the subject has no other findings.
func (list *findingList) ok(format string, args ...any) {
	if len(list.findings) == 0 {
		list.add("ok", fmt.Sprintf(format, args...), "")
	}
}

// Diagnose runs the doctor's checks. It changes no data except the write probe's row, and connects only to the
// installation's own backends.
func (m *Monitor) Diagnose(ctx context.Context, actor accounts.Actor) (findings []Finding, _ error) {
	if err := actor.Need(accounts.Administer); err != nil {
		return nil, err
	}
	checks := []struct {
		subject string
		run     func(context.Context, *findingList) error
	}{
		{subject: "database", run: m.checkDatabase},
		{subject: "replica", run: m.checkReplica},
		{subject: "redis", run: m.checkRedis},
		{subject: "nats", run: m.checkNATS},
		{subject: "edges", run: m.checkEdges},
		{subject: "domains", run: m.checkDomains},
		{subject: "cdn", run: m.checkCDNs},
		{subject: "proxy", run: m.checkProxies},
		{subject: "quarantine", run: m.checkQuarantine},
	}
	for _, check := range checks {
		ctx, cancel := context.WithTimeout(ctx, checkTimeout)
		list := &findingList{subject: check.subject}
		if err := check.run(ctx, list); err != nil {
			list.fail(
				"See that it runs, and that this control plane has its address, password and certificate.",
				"It cannot be checked: %v",
				err,
			)
		}
		cancel()
		findings = append(findings, list.findings...)
	}
	return findings, nil
}

func (m *Monitor) checkEdges(ctx context.Context, list *findingList) error {
	edges, err := m.Registry.Edges(ctx)
	if err != nil {
		return err
	}
	if len(edges) == 0 {
		list.fail(
			"Start edgelink-edge with this database and this NATS server, and read its log.",
			"No edge is registered, so no link is served.",
		)
	}
	names := map[string]int{}
	for _, edge := range edges {
		names[edge.Name]++
		if names[edge.Name] == 2 {
			list.warn(
				"Give each its own --name, or none.",
				"Several edges are named %s, and receipts cannot tell them apart.",
				edge.Name,
			)
		}
		checkEdge(edge, list)
	}
	list.ok("%d registered, all in contact and up to date.", len(edges))
	return nil
}

func checkEdge(edge registry.Edge, list *findingList) {
	if !edge.Live {
		list.fail("Start it, or check its way to NATS. If it is gone for good: edgelink edges remove "+edge.ID,
			"%s has been silent since %s, so no receipt is confirmed.", edge.Name, edge.LastSeen.Format(time.RFC3339))
		return
	}
	if edge.WireVersion < wire.Version {
		list.fail(
			"Upgrade it.",
			"%s runs %s, which cannot read this control plane's changes.",
			edge.Name,
			edge.Software,
		)
	} else if edge.Software != release.Version() {
		list.warn(
			"Finish the upgrade.",
			"%s runs %s, and this control plane %s.",
			edge.Name,
			edge.Software,
			release.Version(),
		)
	}
	if edge.Lag > maxLag {
		list.fail("Read its log, and check its way to the database.", "%s is %d changes behind.", edge.Name, edge.Lag)
	}
	offset := time.Duration(edge.ClockOffset) * time.Millisecond
	if offset.Abs() > maxClockOffset {
		list.warn(
			"Run NTP on both machines.",
			"The clock of %s is off by %s, which moves expiry and the times of clicks.",
			edge.Name,
			offset,
		)
	}
	if edge.DiskFull {
		list.fail("Make room on the disk of its --data folder.",
			"The disk of %s is full or takes no writes. It still redirects, but the clicks are lost.", edge.Name)
	}
	if edge.Dropped > 0 {
		list.fail("Make room on its disk, or raise its --spool-mb. The count starts again with the agent.",
			"%s has dropped %d clicks, as its spool or its disk was full.", edge.Name, edge.Dropped)
	}
	if edge.BacklogBytes > maxBacklogBytes {
		list.warn(
			"Check NATS, and the control planes' logs.",
			"%s holds %s of clicks that are not counted.",
			edge.Name,
			humanize.Bytes(uint64(edge.BacklogBytes)),
		)
	}
}

// checkProxies gives only warnings, because any machine in a private network can pretend to be a proxy.
func (m *Monitor) checkProxies(ctx context.Context, list *findingList) error {
	const fix = "If it is your proxy, start %s with --trusted-proxy %s."
	if proxy := m.Proxies.RecentUntrusted(); proxy != "" {
		list.warn(fmt.Sprintf(fix, "the control planes", proxy),
			"The admin port is reached through %s, which is not trusted, so its users share rate limits.", proxy)
	}
	edges, err := m.Registry.Edges(ctx)
	if err != nil {
		return err
	}
	for _, edge := range edges {
		if edge.UntrustedProxy != "" {
			list.warn(fmt.Sprintf(fix, edge.Name, edge.UntrustedProxy),
				"Visitors reach %s through %s, which is not trusted, so they share rate limits and have no location.",
				edge.Name, edge.UntrustedProxy)
		}
	}
	return nil
}

func (m *Monitor) checkDomains(ctx context.Context, list *findingList) error {
	all, err := origin.ReadDomains(ctx, m.DB)
	if err != nil {
		return err
	}
	var provisional bool
	err = m.DB.QueryRowContext(ctx, `SELECT provisional FROM domains WHERE is_default`).Scan(&provisional)
	if err != nil {
		return err
	}
	if provisional {
		list.warn(
			"Start the control planes with --domain. The links move along.",
			"No short domain is named, so links begin with %s.",
			all.Default().ShortURL(""),
		)
	}
	if !provisional && !strings.HasPrefix(m.AdminURL, "https://") {
		list.warn(
			"Serve it over TLS, and give that address as --admin-url.",
			"The console has no HTTPS address, so its cookies are not marked secure.",
		)
	}
	list.ok("%d, and the default is %s.", len(all), all.Default().ShortURL(""))
	return nil
}

func (m *Monitor) checkCDNs(ctx context.Context, list *findingList) error {
	all, err := origin.ReadDomains(ctx, m.DB)
	if err != nil {
		return err
	}
	cacheStates, err := cdn.ReadCacheStates(ctx, m.DB)
	if err != nil {
		return err
	}
	backlogs, err := m.Purger.Backlogs(ctx)
	if err != nil {
		return err
	}
	behind := 0
	now := time.Now().UnixMilli()
	lastSecond := wire.Range{From: now - 1000, To: now}
	for _, d := range all {
		if d.CDN.Provider == "" {
			continue
		}
		behind++
		if d.CDN.SecretDigests == "" {
			list.warn(
				"Set one with edgelink cdn set --origin-secret, or list the CDN in the edges' --trusted-proxy and shut out all others.",
				"%s has no origin secret, so its edges answer whoever goes round the CDN.",
				d.Host,
			)
		}
		b := backlogs[d.ID]
		if b.Failure != "" {
			list.fail(
				"Give the account again with edgelink cdn set. A private address needs the control planes' --allow-network.",
				"Purging %s fails: %s",
				d.Host,
				b.Failure,
			)
		} else if b.Waiting > 0 && time.Since(b.Since) > maxPurgeWait {
			list.warn(
				"If the provider's plan allows more, say so with edgelink cdn set.",
				"%d purges of %s are waiting for the provider's limit.",
				b.Waiting,
				d.Host,
			)
		}
		missing, err := cdnlogs.HasGap(ctx, m.DB, d.ID, cacheStates[d.ID], lastSecond)
		if err != nil {
			return err
		}
		if missing {
			list.warn(
				"Send its logs to /api/v1/cdn/logs.",
				"The CDN of %s answers clicks that are not counted.",
				d.Host,
			)
		}
	}
	if behind > 0 {
		list.ok("Domains behind one: %d. No purge is late.", behind)
	}
	return nil
}
