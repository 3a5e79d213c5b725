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

// A Monitor opens a case for each link whose traffic is abnormal.
type Monitor struct {
	db       *db.DB
	links    *links.Store
	cases    *cases.Store
	enforcer *policy.Enforcer
}

// NewMonitor returns a monitor.
func NewMonitor(
	d *db.DB,
	linkStore *links.Store,
	caseStore *cases.Store,
	enforcer *policy.Enforcer,
) *Monitor {
	return &Monitor{
		db:       d,
		links:    linkStore,
		cases:    caseStore,
		enforcer: enforcer,
	}
}

// quietPeriod is how long a link is not flagged again after a person has decided on it.
const quietPeriod = 24 * time.Hour

var flagQuarantine = quarantine.Queue{Name: "traffic flags"}

func (d *Monitor) consumer() clicks.Consumer {
	detector := NewDetector()
	var found []Anomaly
	// added has the batches that the detector has had since the last success, as they come again after a failure.
	added := map[*wire.ClickBatch]bool{}
	handle := func(ctx context.Context, deliveries []clicks.Delivery) error {
		r, err := d.enforcer.CachedRules(ctx)
		if err != nil || r.TrafficRate == 0 || len(deliveries) == 0 {
			return err
		}
		for _, b := range deliveries {
			if !added[b.ClickBatch] {
				found = append(found, detector.Add(b.ClickBatch, r.TrafficRate, time.Now())...)
				added[b.ClickBatch] = true
			}
		}
		for ; len(found) > 0; found = found[1:] {
			err := loop.Recover(func() error { return d.flag(ctx, r, found[0]) })
			if quarantine.IsPoison(err) {
				err = flagQuarantine.Keep(ctx, d.db, abuse.Subject("link", found[0].Link), err, []byte(found[0].Reason))
			}
			if err != nil {
				return err
			}
		}
		for _, b := range deliveries {
			delete(added, b.ClickBatch)
		}
		return nil
	}
	return clicks.Consumer{
		Name:     "traffic",
		Task:     "watch traffic",
		MinPause: 250 * time.Millisecond,
		DB:       d.db,
		Handle:   handle,
	}
}

func (d *Monitor) flag(ctx context.Context, r *policy.Rules, a Anomaly) error {
	found, err := d.links.InOrder(ctx, accounts.SystemActor("traffic"), []int64{a.Link})
	if len(found) == 0 || r.IsExempt(found[0].Record()) {
		return err
	}
	l := found[0]
	f := cases.Finding{
		Kind:      cases.KindTraffic,
		Subject:   l.ShortURL(),
		Source:    abuse.Subject("link", l.ID),
		Workspace: l.Workspace,
		Detector:  "traffic",
		Reason:    a.Reason,
	}
	if !a.Crowd {
		f.Effect = r.TrafficAction
	}
	defer d.cases.Wake()
	return d.cases.Commit(ctx, func(ctx context.Context, docket cases.Tx) error {
		c, err := docket.Latest(ctx, f.Topic())
		switch now := docket.Tx.Now; {
		case err != nil:
			return err
		case c.ID == 0:
			c = f.OpenCase(now)
		case c.Open && c.AllowsAutomaticAction() && c.Effect < f.Effect:
			c.Escalate(f.Effect, f.Detector, f.Reason, now)
		case !c.Open && c.Effect == link.ModerationNone && now.Sub(c.LastDecision().Time) > quietPeriod:
			f.Effect = link.ModerationNone
			c = f.OpenCase(now)
			c.Overruled = true
		default:
			return nil
		}
		return docket.Save(ctx, &c, []int64{l.ID})
	})
}

// Job returns the job that reads the clicks. It runs on one control plane, which therefore sees all of a link's clicks.
func (d *Monitor) Job(stream *clicks.Stream) jobs.Job {
	return jobs.Job{Name: "watch traffic", Every: time.Second, Do: func(ctx context.Context) error {
		stream.Consume(ctx, d.consumer())
		return nil
	}}
}
