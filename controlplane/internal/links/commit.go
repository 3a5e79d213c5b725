package links

import (
	"cmp"
	"context"

	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/origin"
)

// Run commits writes until ctx ends. It is a group commit: the writes that arrive during one commit share the next
// transaction, and with it the cost of making it durable. A bulk write has a transaction to itself.
func (s *Store) Run(ctx context.Context) {
	defer close(s.stopped)
	for ctx.Err() == nil {
		select {
		case r := <-s.urgent:
			s.commitUrgent(ctx, r)
		case r := <-s.bulk:
			select {
			case first := <-s.urgent:
				s.commitUrgent(ctx, first)
			default:
			}
			s.commit(ctx, r)
		case <-ctx.Done():
		}
	}
}

// commitUrgent commits a request together with as many of the queued urgent ones as fit in a batch.
func (s *Store) commitUrgent(ctx context.Context, first *request) {
	requests := []*request{first}
	for n := len(first.tasks); len(s.urgent) > 0 && n+maxUrgent <= MaxBatch; {
		r := <-s.urgent
		requests = append(requests, r)
		n += len(r.tasks)
	}
	s.commit(ctx, requests...)
}

// commit applies the requests in one transaction, and answers each of them.
func (s *Store) commit(ctx context.Context, requests ...*request) {
	var created int
	syncPoint, err := s.changes.Commit(ctx, func(ctx context.Context, tx *changelog.Tx) error {
		// The recorders of jobs run on this goroutine, where their panic would end the process.
		return loop.Recover(func() (err error) {
			created, err = s.apply(ctx, tx, requests)
			return err
		})
	})
	if err == nil {
		s.createdCount.Add(int64(created))
	}
	for _, r := range requests {
		r.syncPoint = syncPoint
		r.done <- cmp.Or(err, r.err)
	}
}

// apply reads, decides and saves the requests, and returns how many links they have created.
func (s *Store) apply(ctx context.Context, tx *changelog.Tx, requests []*request) (created int, _ error) {
	domains, err := origin.ReadDomains(ctx, tx)
	if err != nil {
		return 0, err
	}
	s.domains.Store(&domains)
	g, err := s.readGroup(ctx, tx, domains, requests...)
	if err != nil {
		return 0, err
	}
	for _, r := range requests {
		if err := g.decide(ctx, r); err != nil {
			return 0, err
		}
	}
	if err := s.save(ctx, g); err != nil {
		return 0, err
	}
	// A request with a recorder is a bulk write, so it is the only request of its commit.
	first := requests[0]
	if first.record != nil && !first.needsCodes() {
		err = first.record(ctx, tx, first.results())
	}
	return len(g.created), err
}

// Created returns how many links this control plane has created since it started.
func (s *Store) Created() int64 { return s.createdCount.Load() }
