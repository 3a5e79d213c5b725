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

// A Recorder notes the results of a write in its transaction, perhaps more than
// once. Its error undoes the write.
type Recorder func(context.Context, *changelog.Tx, []Result) error

// WriteStep is [Store.Write] for a step of a long job, which notes how far it has
// come in the same commit. So no step is made twice, whatever is killed.
func (s *Store) WriteStep(ctx context.Context, actor accounts.Actor, ops []Op, record Recorder) error {
	r, err := s.accept(ctx, actor, ops)
	if err != nil {
		return err
	}
	r.record = record
	return s.write(ctx, r)
}

// DryRun returns what [Store.Write] would, if these were the domains. It writes
// nothing and takes no lock. Links that would get a generated code have none.
func (s *Store) DryRun(ctx context.Context, actor accounts.Actor, domains link.Domains, ops []Op) ([]Result, error) {
	r, err := s.accept(ctx, actor, ops)
	if err != nil {
		return nil, err
	}
	usable := domains.ForWorkspace(actor.Workspace)
	for i, t := range r.tasks {
		if t.generated() { // no link has a code with a space
			t.Code = " " + strconv.Itoa(i)
			t.codeFor, _ = domainNamed(usable, t.Domain)
		}
	}
	err = s.db.Snapshot(ctx, func(tx *sql.Tx) error {
		imagined, err := changelog.DryRunTx(ctx, tx, time.Now())
		if err != nil {
			return err
		}
		g, err := s.readGroup(ctx, imagined, domains, r)
		if err != nil {
			return err
		}
		return g.do(ctx, r)
	})
	for _, t := range r.tasks {
		if t.generated() {
			t.result.Link.Code = ""
		}
	}
	return r.results(), err
}
