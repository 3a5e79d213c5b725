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
	// by is the detector.
	by, reason string
	effect     link.ModerationState
}

func (f finding) topic() int64 {
	return db.Digest(fmt.Sprintf("%s %q %q %d", f.kind, f.subject, f.source, f.workspace))
}

// blank returns a case that has yet to get its first decision.
func (f finding) blank() caseRecord {
	return caseRecord{
		Case:   Case{Kind: f.kind, Subject: f.subject, Workspace: f.workspace, Settled: true},
		Topic:  f.topic(),
		Source: f.source,
	}
}

func (f finding) open(now time.Time) caseRecord {
	c := f.blank()
	c.decide(Decision{Action: "open", Effect: f.effect, Open: true, Reason: f.reason, Who: audit.Who{Name: f.by}}, now)
	return c
}

// raiseOnce passes over the links that have been in any case on the finding's topic, so
// a person's decision stands.
func (d *CaseStore) raiseOnce(ctx context.Context, f finding, ids []int64) error {
	defer d.unsettled.Wake()
	return d.commit(ctx, func(ctx context.Context, docket docket) error {
		ids, err := docket.unfiled(ctx, ids, "c.topic = ?", f.topic())
		if len(ids) == 0 {
			return err
		}
		return docket.raise(ctx, f, ids)
	})
}

// raise puts links in the open case on a finding's topic, or else in a new one.
func (d docket) raise(ctx context.Context, f finding, ids []int64) error {
	c, err := d.latest(ctx, f.topic())
	if err != nil {
		return err
	}
	if !c.Open {
		c = f.open(d.tx.Now)
	} else if c.Effect != link.ModerationNone {
		c.restart(false)
		c.Told = link.ModerationNone
	}
	return d.file(ctx, &c, ids)
}
