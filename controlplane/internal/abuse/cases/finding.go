package cases

import (
	"context"
	"fmt"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/link"
)

// A Finding is grounds for a case.
type Finding struct {
	Kind            Kind
	Subject, Source string
	Workspace       int64
	// Detector is the detector.
	Detector, Reason string
	Effect           link.ModerationState
}

func (f Finding) Topic() int64 {
	return db.Digest(fmt.Sprintf("%s %q %q %d", f.Kind, f.Subject, f.Source, f.Workspace))
}

// NewRecord returns a case that has yet to get its first decision.
func (f Finding) NewRecord() Record {
	return Record{
		Case:   Case{Kind: f.Kind, Subject: f.Subject, Workspace: f.Workspace, Settled: true},
		Topic:  f.Topic(),
		Source: f.Source,
	}
}

func (f Finding) OpenCase(now time.Time) Record {
	c := f.NewRecord()
	c.Decide(Decision{Action: "open", Effect: f.Effect, Open: true, Reason: f.Reason, Who: audit.Who{Name: f.Detector}}, now)
	return c
}

// AddFindingOnce passes over the links that have been in any case on the finding's topic, so
// a person's decision stands.
func (d *Store) AddFindingOnce(ctx context.Context, f Finding, ids []int64) error {
	defer d.unsettled.Wake()
	return d.Commit(ctx, func(ctx context.Context, docket Tx) error {
		ids, err := docket.linksNotInCases(ctx, ids, "c.topic = ?", f.Topic())
		if len(ids) == 0 {
			return err
		}
		return docket.AddFinding(ctx, f, ids)
	})
}

// AddFinding puts links in the open case on a finding's topic, or else in a new one.
func (d Tx) AddFinding(ctx context.Context, f Finding, ids []int64) error {
	c, err := d.Latest(ctx, f.Topic())
	if err != nil {
		return err
	}
	if !c.Open {
		c = f.OpenCase(d.Tx.Now)
	} else if c.Effect != link.ModerationNone {
		c.restartPropagation(false)
		c.NotifiedEffect = link.ModerationNone
	}
	return d.Save(ctx, &c, ids)
}
