package abuse

import (
	"context"
	"fmt"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/link"
)

// A finding is grounds for a case.
type finding struct {
	kind            Kind
	subject, source string
	workspace       int64
	// Detector is the detector.
	Detector, reason string
	effect           link.ModerationState
}

func (f finding) topic() int64 {
	return db.Digest(fmt.Sprintf("%s %q %q %d", f.kind, f.subject, f.source, f.workspace))
}

// NewRecord returns a case that has yet to get its first decision.
func (f finding) NewRecord() Record {
	return Record{
		Case:   Case{Kind: f.kind, Subject: f.subject, Workspace: f.workspace, Settled: true},
		Topic:  f.topic(),
		Source: f.source,
	}
}

func (f finding) OpenCase(now time.Time) Record {
	c := f.NewRecord()
	c.decide(Decision{Action: "open", Effect: f.effect, Open: true, Reason: f.reason, Who: audit.Who{Name: f.Detector}}, now)
	return c
}

// AddFindingOnce passes over the links that have been in any case on the finding's topic, so
// a person's decision stands.
func (d *CaseStore) AddFindingOnce(ctx context.Context, f finding, ids []int64) error {
	defer d.unsettled.Wake()
	return d.commit(ctx, func(ctx context.Context, docket Tx) error {
		ids, err := docket.linksNotInCases(ctx, ids, "c.topic = ?", f.topic())
		if len(ids) == 0 {
			return err
		}
		return docket.AddFinding(ctx, f, ids)
	})
}

// AddFinding puts links in the open case on a finding's topic, or else in a new one.
func (d Tx) AddFinding(ctx context.Context, f finding, ids []int64) error {
	c, err := d.latest(ctx, f.topic())
	if err != nil {
		return err
	}
	if !c.Open {
		c = f.OpenCase(d.tx.Now)
	} else if c.Effect != link.ModerationNone {
		c.restartPropagation(false)
		c.NotifiedEffect = link.ModerationNone
	}
	return d.Save(ctx, &c, ids)
}
