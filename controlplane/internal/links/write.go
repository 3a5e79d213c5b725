package links

import (
	"context"
	"net/http"
	"reflect"
	"slices"
	"sync"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
	"github.com/edgelink/edgelink/controlplane/internal/links/codes"
	"github.com/edgelink/edgelink/internal/link"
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

var errStopped = problem.New(http.StatusServiceUnavailable, "unavailable",
	"the control plane is stopping, and the write may or may not have been made")

// A Result is the link as an op left it, or the problem with the op.
type Result struct {
	Link Link
	// Reused is true if a create has found its link instead of making it.
	Reused bool
	// Changed is true if an edit has made a difference.
	Changed bool
	Err     error
}

// A task is an op on its way through a commit.
type task struct {
	screened
	// refusal is the problem that screening found.
	refusal error
	// draft is the link that a create asks for in the commit at hand, or its problem.
	draft, result Result

	// codeFor is the domain that the code was generated for. A commit sets
	// needsCode if the code will not do, and inUse if that is why.
	codeFor          link.Domain
	needsCode, inUse bool
	refused          int
}

// A request is the tasks of one write. They are committed together or not at all.
type request struct {
	actor  accounts.Actor
	tasks  []*task
	once   *once
	record Recorder
	// err refuses the whole request.
	err     error
	ticket  changelog.SyncPoint
	receipt receipts.Receipt
	done    chan error
}

func (r *request) results() []Result {
	results := make([]Result, len(r.tasks))
	for i, t := range r.tasks {
		results[i] = t.result
	}
	return results
}

func (r *request) needsCodes() bool {
	return slices.ContainsFunc(r.tasks, func(t *task) bool { return t.needsCode })
}

// Write is the one way to change links. It authorises and screens the ops, commits
// the good ones, and waits for the edges. The results are in the order of the ops.
// If nothing changed, the receipt is that of the newest change.
//
// With an idempotency key, the same ops again make nothing and get the same links.
func (s *Store) Write(
	ctx context.Context,
	actor accounts.Actor,
	idempotencyKey string,
	ops ...Op,
) ([]Result, receipts.Receipt, error) {
	r, err := s.accept(ctx, actor, ops)
	if err != nil {
		return nil, receipts.Receipt{}, err
	}
	if err := s.warden.Allow(ctx, actor, len(slices.DeleteFunc(slices.Clone(r.tasks), (*task).stops))); err != nil {
		return nil, receipts.Receipt{}, err
	}
	r.once = newOnce(actor, idempotencyKey, ops)
	if err := s.write(ctx, r); err != nil {
		return nil, receipts.Receipt{}, err
	}
	return r.results(), r.receipt, nil
}

// accept authorises and screens.
func (s *Store) accept(ctx context.Context, actor accounts.Actor, ops []Op) (*request, error) {
	if len(ops) > MaxBatch {
		return nil, problem.Invalid(
			"links",
			"batch_too_large",
			"the batch has %d links; the limit is %d",
			len(ops),
			MaxBatch,
		)
	}
	if !actor.Can(accounts.Moderate) || slices.ContainsFunc(ops, func(op Op) bool { return !op.switches() }) {
		if err := actor.Need(accounts.WriteLinks); err != nil {
			return nil, err
		}
	}
	if actor.IsAnonymous() &&
		slices.ContainsFunc(ops, func(op Op) bool { return !reflect.DeepEqual(op, Op{Fields: Fields{URL: op.URL}}) }) {
		return nil, problem.New(http.StatusForbidden, "forbidden", "without a key, a link has a url and nothing else")
	}
	tasks := s.screen(ctx, actor, ops)
	for _, t := range tasks {
		if t.refusal != nil && problem.Code(t.refusal) == "" { // The server has failed, and the op is not at fault.
			return nil, t.refusal
		}
	}
	return &request{actor: actor, tasks: tasks}, nil
}

func (s *Store) write(ctx context.Context, r *request) error {
	lane := s.urgent
	if len(r.tasks) > maxUrgent || r.record != nil {
		lane = s.bulk
		select {
		case s.bulkTurns <- struct{}{}:
			defer func() { <-s.bulkTurns }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	for again := true; again; again = r.needsCodes() {
		if err := s.generateCodes(ctx, r); err != nil {
			return err
		}
		if err := s.submit(lane, r); err != nil {
			return err
		}
	}
	r.receipt = s.receipts.Await(ctx, r.ticket)
	return nil
}

// WriteOne is [Store.Write] for a single op, whose problem is the error.
func (s *Store) WriteOne(
	ctx context.Context,
	actor accounts.Actor,
	idempotencyKey string,
	op Op,
) (Result, receipts.Receipt, error) {
	results, receipt, err := s.Write(ctx, actor, idempotencyKey, op)
	if err != nil {
		return Result{}, receipts.Receipt{}, err
	}
	return results[0], receipt, results[0].Err
}

func (s *Store) screen(ctx context.Context, actor accounts.Actor, ops []Op) []*task {
	screen := screen{schemes: s.schemes, hashes: map[string]string{}, zone: sync.OnceValues(func() (string, error) {
		zone, err := accounts.Zone(ctx, s.db, actor.Workspace)
		return zone.String(), err
	})}
	tasks := make([]*task, len(ops))
	for i, op := range ops {
		t := new(task)
		t.screened, t.refusal = screen.check(op)
		t.needsCode, tasks[i] = t.generated(), t
	}
	return tasks
}

func (t *task) generated() bool { return t.refusal == nil && t.ID == 0 && !t.custom }

// generateCodes passes over a task whose domain is not known yet. The commit then
// finds the domain, or the problem with it.
func (s *Store) generateCodes(ctx context.Context, r *request) error {
	domains := s.domains.Load().ForWorkspace(r.actor.Workspace)
	for _, t := range r.tasks {
		if !t.needsCode {
			continue
		}
		if t.inUse {
			t.refused++
		}
		if d, err := domainNamed(domains, t.Domain); err == nil && d.ID != 0 {
			t.codeFor = d
			wish := codes.Wish{
				Domain: d, Workspace: r.actor.Workspace, URL: t.URL.Value,
				Unguessable: t.Unguessable, Refused: t.refused,
			}
			if t.Code, err = s.codes.Next(ctx, wish); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

func domainNamed(domains link.Domains, name string) (link.Domain, error) {
	if name == "" {
		return domains.Default(), nil
	}
	return domains.ByName(name)
}

func (s *Store) submit(lane chan<- *request, r *request) error {
	r.done = make(chan error, 1)
	select {
	case lane <- r:
	default:
		return problem.New(http.StatusServiceUnavailable, "overloaded", "too many writes are waiting; try again")
	}
	// A write that is under way is seen through, even if its caller has left.
	select {
	case err := <-r.done:
		return err
	case <-s.stopped:
		return errStopped
	}
}
