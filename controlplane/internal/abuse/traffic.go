package abuse

import (
	"context"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/anomaly"
	"github.com/edgelink/edgelink/controlplane/internal/clicks"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/wire"
)

// quiet is how long a link is not flagged again after a person has decided on it.
const quiet = 24 * time.Hour

func (d *Desk) trafficWatch() clicks.Consumer {
	detector := anomaly.NewDetector()
	var found []anomaly.Anomaly
	var seen *wire.ClickBatch
	return clicks.Consumer{Name: "traffic", Task: "watch traffic", MinRest: 250 * time.Millisecond, Handle: func(ctx context.Context, deliveries []clicks.Delivery) error {
		r, err := d.recentRules(ctx)
		if err != nil || r.TrafficRate == 0 || len(deliveries) == 0 {
			return err
		}
		if deliveries[0].ClickBatch != seen { // which they are when this is tried again
			for _, b := range deliveries {
				found = append(found, detector.Add(b.ClickBatch, r.TrafficRate, time.Now())...)
			}
		}
		for seen = deliveries[0].ClickBatch; len(found) > 0; found = found[1:] {
			if err := d.flag(ctx, r, found[0]); err != nil {
				return err
			}
		}
		return nil
	}}
}

func (d *Desk) flag(ctx context.Context, r *rules, a anomaly.Anomaly) error {
	found, err := d.links.InOrder(ctx, accounts.Job("traffic"), []int64{a.Link})
	if len(found) == 0 || r.exempts(found[0].Record()) {
		return err
	}
	l := found[0]
	f := finding{kind: trafficCase, subject: l.ShortURL(), source: subjectOf("link", l.ID), workspace: l.Workspace, by: "traffic", reason: a.Reason}
	if !a.Crowd {
		f.effect = r.TrafficAction
	}
	defer d.unsettled.Wake()
	return d.commit(ctx, func(ctx context.Context, docket docket) error {
		c, err := docket.latest(ctx, f.topic())
		switch now := docket.tx.Now; {
		case err != nil:
			return err
		case c.ID == 0:
			c = f.open(now)
		case c.Open && c.automatic() && c.Effect < f.effect:
			c.escalate(f.effect, f.by, f.reason, now)
		case !c.Open && c.Effect == link.Free && now.Sub(c.last().Time) > quiet:
			f.effect = link.Free
			c = f.open(now)
			c.Overruled = true
		default:
			return nil
		}
		return docket.file(ctx, &c, []int64{l.ID})
	})
}
