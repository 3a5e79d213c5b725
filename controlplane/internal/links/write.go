package links

import (
	"context"
	"errors"
	"net/http"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/changes"
	"github.com/edgelink/edgelink/internal/problem"
)

const (
	// MaxBatch is the most ops in one write, and in one commit.
	MaxBatch = 1000
	// A write of more than maxUrgent ops is bulk work. Only bulkAtOnce of those
	// are on their way to the edges at a time, and all others overtake them.
	maxUrgent  = 32
	bulkAtOnce = 2
	// maxQueued is how many urgent writes may wait; the next is refused.
	maxQueued = 4096
)

var (
	errStopped = errors.New("the control plane is stopping")
	// errCodeUsed means that someone has chosen a generated code as a custom one.
	errCodeUsed = errors.New("the generated code is in use")
)

// A Result is the link as an op left it, or the problem with the op.
type Result struct {
	Link Link
	Err  error
}

// Write is the one way to change links. It screens the ops, commits the good
// ones, and waits for the edges. The results are in the order of the ops. If
// all were refused, the receipt is that of the newest change.
func (s *Store) Write(ctx context.Context, actor accounts.Actor, ops ...Op) ([]Result, changes.Receipt, error) {
	if len(ops) > MaxBatch {
		return nil, changes.Receipt{}, problem.Invalid("links", "batch_too_large", "the batch has %d links; the limit is %d", len(ops), MaxBatch)
	}
	lane := s.urgent
	if len(ops) > maxUrgent {
		lane = s.bulk
		select {
		case s.bulkTurns <- struct{}{}:
			defer func() { <-s.bulkTurns }()
		case <-ctx.Done():
			return nil, changes.Receipt{}, ctx.Err()
		}
	}

	results := make([]Result, len(ops))
	var todo []task
	for i, op := range ops {
		c, err := s.screen(op)
		c.workspace = actor.Workspace
		if results[i].Err = err; err == nil {
			todo = append(todo, task{c, &results[i]})
		}
	}
	for {
		ticket, err := s.submit(ctx, lane, todo)
		if err != nil {
			return nil, changes.Receipt{}, err
		}
		var again []task
		for _, t := range todo {
			if errors.Is(t.result.Err, errCodeUsed) {
				again = append(again, t)
			}
		}
		if todo = again; len(todo) == 0 {
			return results, s.changes.Await(ctx, ticket), nil
		}
	}
}

// WriteOne is [Store.Write] for a single op, whose problem is the error.
func (s *Store) WriteOne(ctx context.Context, actor accounts.Actor, op Op) (Link, changes.Receipt, error) {
	results, receipt, err := s.Write(ctx, actor, op)
	if err != nil {
		return Link{}, changes.Receipt{}, err
	}
	return results[0].Link, receipt, results[0].Err
}

// A task is an op on its way through a commit.
type task struct {
	screened
	result *Result
}

// A request is the tasks of one write. They are committed together.
type request struct {
	tasks  []task
	ticket changes.Ticket
	done   chan error
}

func (s *Store) submit(ctx context.Context, lane chan<- *request, tasks []task) (_ changes.Ticket, err error) {
	for i, t := range tasks {
		if t.ID == 0 && !t.custom {
			if tasks[i].Code, err = s.codes.Next(ctx); err != nil {
				return changes.Ticket{}, err
			}
		}
	}
	r := &request{tasks: tasks, done: make(chan error, 1)}
	select {
	case lane <- r:
	default:
		return changes.Ticket{}, problem.New(http.StatusServiceUnavailable, "overloaded", "too many writes are waiting; try again")
	}
	// A write that is under way is seen through, even if its caller has left.
	select {
	case err := <-r.done:
		return r.ticket, err
	case <-s.stopped:
		return changes.Ticket{}, errStopped
	}
}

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
	group := []*request{first}
	for n := len(first.tasks); len(s.urgent) > 0 && n+maxUrgent <= MaxBatch; {
		r := <-s.urgent
		group, n = append(group, r), n+len(r.tasks)
	}
	s.commit(ctx, group...)
}

func (s *Store) commit(ctx context.Context, group ...*request) {
	var tasks []task
	for _, r := range group {
		tasks = append(tasks, r.tasks...)
	}
	ticket, err := s.changes.Commit(ctx, func(ctx context.Context, tx *changes.Tx) error { return s.apply(ctx, tx, tasks) })
	for _, r := range group {
		r.ticket = ticket
		r.done <- err
	}
}
