package links

import (
	"context"
	"database/sql"
	"strconv"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/link"
)

// A Recorder stores the results of a write inside the write's transaction. It runs again if the transaction is retried,
// and its error rolls the write back.
type Recorder func(context.Context, *changelog.Tx, []Result) error

// WriteStep is [Store.Write] for one step of a long job. The job records its progress in the same commit, so no step is
// applied twice, whichever process is killed.
func (s *Store) WriteStep(ctx context.Context, actor accounts.Actor, ops []Op, record Recorder) error {
	r, err := s.newRequest(ctx, actor, ops)
	if err != nil {
		return err
	}
	r.record = record
	return s.write(ctx, r)
}

// DryRun returns the results that [Store.Write] would return with the given domains. It writes nothing and takes no
// lock. Links that would get a generated code have an empty one.
func (s *Store) DryRun(ctx context.Context, actor accounts.Actor, domains link.Domains, ops []Op) ([]Result, error) {
	r, err := s.newRequest(ctx, actor, ops)
	if err != nil {
		return nil, err
	}
	usable := domains.ForWorkspace(actor.Workspace)
	for i, t := range r.tasks {
		if t.wantsGeneratedCode() {
			// The placeholder is free, because no link has a code with a space.
			t.Code = " " + strconv.Itoa(i)
			t.codeDomain, _ = domainNamed(usable, t.Domain)
		}
	}
	err = s.db.Snapshot(ctx, func(tx *sql.Tx) error {
		dryRunTx, err := changelog.DryRunTx(ctx, tx, time.Now())
		if err != nil {
			return err
		}
		g, err := s.readGroup(ctx, dryRunTx, domains, r)
		if err != nil {
			return err
		}
		return g.decide(ctx, r)
	})
	for _, t := range r.tasks {
		if t.wantsGeneratedCode() {
			t.result.Link.Code = ""
		}
	}
	return r.results(), err
}
