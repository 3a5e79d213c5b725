package traffic

import (
	"context"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/abuse"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/cases"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/policy"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/controlplane/internal/jobs/quarantine"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/wire"
)

// quietPeriod is how long a link is not flagged again after a moderator has dismissed its case.
const quietPeriod = 24 * time.Hour

// detectorName is the actor under which the monitor appears in cases and in the audit log.
const detectorName = "traffic"

var flagQuarantine = quarantine.Queue{Name: "traffic flags"}

// A Monitor opens a case for each link whose traffic is abnormal.
type Monitor struct {
	db       *db.DB
	links    *links.Store
	cases    *cases.Store
	enforcer *policy.Enforcer
}

// NewMonitor returns a monitor.
func NewMonitor(d *db.DB, linkStore *links.Store, caseStore *cases.Store, enforcer *policy.Enforcer) *Monitor {
	return &Monitor{db: d, links: linkStore, cases: caseStore, enforcer: enforcer}
}

// Job returns the job that reads the clicks. It runs on one control plane, which therefore sees all of a link's clicks.
func (m *Monitor) Job(stream *clicks.Stream) jobs.Job {
	return jobs.Job{Name: "watch traffic", Every: time.Second, Do: func(ctx context.Context) error {
		stream.Consume(ctx, m.consumer())
		return nil
	}}
}

func (m *Monitor) consumer() clicks.Consumer {
	detector := NewDetector()
	// pending has the anomalies that are not yet in a case.
	var pending []Anomaly
	// counted has the batches that the detector has seen since the last success. They are redelivered after a failure.
	counted := map[*wire.ClickBatch]bool{}
	handle := func(ctx context.Context, deliveries []clicks.Delivery) error {
		rules, err := m.enforcer.CachedRules(ctx)
		if err != nil {
			return err
		}
		if rules.TrafficRate == 0 || len(deliveries) == 0 {
			return nil
		}
		for _, d := range deliveries {
			if !counted[d.ClickBatch] {
				pending = append(pending, detector.Add(d.ClickBatch, rules.TrafficRate, time.Now())...)
				counted[d.ClickBatch] = true
			}
		}
		for len(pending) > 0 {
			if err := m.flagOrQuarantine(ctx, rules, pending[0]); err != nil {
				return err
			}
			pending = pending[1:]
		}
		for _, d := range deliveries {
			delete(counted, d.ClickBatch)
		}
		return nil
	}
	return clicks.Consumer{
		Name:     "traffic",
		Task:     "watch traffic",
		MinPause: 250 * time.Millisecond,
		DB:       m.db,
		Handle:   handle,
	}
}

// flagOrQuarantine sets an anomaly aside if it can never be flagged, so that it does not hold up the others.
func (m *Monitor) flagOrQuarantine(ctx context.Context, rules *policy.Rules, a Anomaly) error {
	err := loop.Recover(func() error { return m.flag(ctx, rules, a) })
	if quarantine.IsPoison(err) {
		return flagQuarantine.Keep(ctx, m.db, abuse.Subject("link", a.Link), err, []byte(a.Reason))
	}
	return err
}

// flag opens or escalates the traffic case of a link. After a moderator has dismissed such a case, the next one has
// no effect and is never escalated automatically.
func (m *Monitor) flag(ctx context.Context, rules *policy.Rules, a Anomaly) error {
	found, err := m.links.GetInOrder(ctx, accounts.SystemActor(detectorName), []int64{a.Link})
	if err != nil {
		return err
	}
	if len(found) == 0 || rules.IsExempt(found[0].Record()) {
		return nil
	}
	l := found[0]
	finding := cases.Finding{
		Kind:      cases.KindTraffic,
		Subject:   l.ShortURL(),
		Source:    abuse.Subject("link", l.ID),
		Workspace: l.Workspace,
		Detector:  detectorName,
		Reason:    a.Reason,
	}
	if !a.MayBePeople {
		finding.Effect = rules.TrafficAction
	}
	defer m.cases.Wake()
	return m.cases.Commit(ctx, func(ctx context.Context, tx cases.Tx) error {
		c, err := tx.Latest(ctx, finding.Topic())
		if err != nil {
			return err
		}
		now := tx.Log.Now
		switch {
		case c.ID == 0:
			c = finding.OpenCase(now)
		case c.Open && c.AllowsAutomaticAction() && c.Effect < finding.Effect:
			c.Escalate(finding.Effect, finding.Detector, finding.Reason, now)
		case !c.Open && c.Effect == link.ModerationNone && now.Sub(c.LastDecision().Time) > quietPeriod:
			finding.Effect = link.ModerationNone
			c = finding.OpenCase(now)
			c.Overruled = true
		default:
			return nil
		}
		return tx.Save(ctx, &c, []int64{l.ID})
	})
}
