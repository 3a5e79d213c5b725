package links

import (
	"cmp"
	"context"

	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/origin"
)

// Run commits writes until ctx ends. Those that arrive during one commit share
// the next, and with it the cost of making it durable.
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

func (s *Store) commitUrgent(ctx context.Context, first *request) {
	requests := []*request{first}
	for n := len(first.tasks); len(s.urgent) > 0 && n+maxUrgent <= MaxBatch; {
		r := <-s.urgent
		requests = append(requests, r)
		n = n + len(r.tasks)
	}
	s.commit(ctx, requests...)
}

func (s *Store) commit(ctx context.Context, requests ...*request) {
	var made int
	apply := func(ctx context.Context, tx *changelog.Tx) error {
		domains, err := origin.ReadDomains(ctx, tx)
		if err != nil {
			return err
		}
		s.domains.Store(&domains)
		g, err := s.readGroup(ctx, tx, domains, requests...)
		if err != nil {
			return err
		}
		for _, r := range requests {
			if err := g.do(ctx, r); err != nil {
				return err
			}
		}
		made = len(g.created)
		if err := s.save(ctx, g); err != nil {
			return err
		}
		if r := requests[0]; r.record != nil && !r.needsCodes() { // it has the commit to itself
			return r.record(ctx, tx, r.results())
		}
		return nil
	}
	// The steps of jobs are committed on this goroutine, where their panic would end the process.
	ticket, err := s.changes.Commit(ctx, func(ctx context.Context, tx *changelog.Tx) error {
		return loop.Recover(func() error { return apply(ctx, tx) })
	})
	if err == nil {
		s.made.Add(int64(made))
	}
	for _, r := range requests {
		r.ticket = ticket
		r.done <- cmp.Or(err, r.err)
	}
}

// Created returns how many links this control plane has made.
func (s *Store) Created() int64 { return s.made.Load() }
