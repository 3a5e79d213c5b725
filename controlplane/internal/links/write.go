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
	// MaxBatch is the largest number of ops in one write, and in one commit.
	MaxBatch = 1000
	// A write of more than maxUrgent ops is a bulk write. At most maxBulkWrites of those are in progress at a time,
	// and urgent writes overtake them.
	maxUrgent     = 32
	maxBulkWrites = 2
	// maxQueued is how many urgent writes may wait. Any further write is refused.
	maxQueued = 4096
)

var errStopped = problem.New(http.StatusServiceUnavailable, "unavailable",
	"the control plane is stopping, and the write may or may not have been made")

// A Result is the link as an op left it, or the problem with the op.
type Result struct {
	Link Link
	// Reused is true if a create has found its link instead of making it.
	Reused bool
	// Created is true if an upsert has made its link.
	Created bool
	// Changed is true if an edit or a restore has made a difference.
	Changed bool
	// LostAliases are the old addresses of a restored link that were not available any more.
	LostAliases []Alias
	Err         error
}

// A task is an op together with its state during a commit.
type task struct {
	validatedOp
	// invalid is the error that validation found.
	invalid error
	// draft is the link that a create asks for in the current commit, or the error with it.
	draft  Result
	result Result

	// codeDomain is the domain that the code was generated for.
	codeDomain link.Domain
	// A commit sets needsCode if the generated code cannot be used, and codeTaken if another link has that code.
	needsCode, codeTaken bool
	// collisions counts the generated codes that were taken.
	collisions int
}

// A request holds the tasks of one write. They are committed together or not at all.
type request struct {
	actor       accounts.Actor
	tasks       []*task
	idempotency *idempotencyKey
	record      Recorder
	// err refuses the whole request.
	err       error
	syncPoint changelog.SyncPoint
	receipt   receipts.Receipt
	done      chan error
}

func (r *request) results() []Result {
	results := make([]Result, len(r.tasks))
	for i, t := range r.tasks {
		results[i] = t.result
	}
	return results
}

// rateLimitedOps returns how many of the ops count against the actor's rate limits.
func (r *request) rateLimitedOps() (n int) {
	for _, t := range r.tasks {
		if !t.onlyStops() {
			n++
		}
	}
	return n
}

func (r *request) needsCodes() bool {
	return slices.ContainsFunc(r.tasks, func(t *task) bool { return t.needsCode })
}

// Write is the one way to change links. It authorises and validates the ops, commits the valid ones, and waits for the
// edges. The results are in the order of the ops. If nothing changed, the receipt is that of the newest change.
//
// Repeating a write with the same idempotency key changes nothing, and returns the same links.
func (s *Store) Write(
	ctx context.Context,
	actor accounts.Actor,
	idempotencyKey string,
	ops ...Op,
) ([]Result, receipts.Receipt, error) {
	r, err := s.newRequest(ctx, actor, ops)
	if err != nil {
		return nil, receipts.Receipt{}, err
	}
	if err := s.enforcer.AllowRate(ctx, actor, r.rateLimitedOps()); err != nil {
		return nil, receipts.Receipt{}, err
	}
	r.idempotency = newIdempotencyKey(actor, idempotencyKey, ops)
	if err := s.write(ctx, r); err != nil {
		return nil, receipts.Receipt{}, err
	}
	return r.results(), r.receipt, nil
}

// newRequest authorises and validates the ops of a write.
func (s *Store) newRequest(ctx context.Context, actor accounts.Actor, ops []Op) (*request, error) {
	if len(ops) > MaxBatch {
		return nil, problem.Invalid("links", "batch_too_large",
			"the batch has %d links; the limit is %d", len(ops), MaxBatch)
	}
	if err := authorizeWrite(actor, ops); err != nil {
		return nil, err
	}
	tasks := s.validate(ctx, actor, ops)
	for _, t := range tasks {
		// An error without a code is the server's failure, and no fault of the op.
		if t.invalid != nil && problem.Code(t.invalid) == "" {
			return nil, t.invalid
		}
	}
	return &request{actor: actor, tasks: tasks}, nil
}

// authorizeWrite makes the checks that need no link. Each edit is authorised again in its link's workspace.
func authorizeWrite(actor accounts.Actor, ops []Op) error {
	editsFields := func(op Op) bool { return !op.onlyTogglesDisabled() }
	if !actor.Can(accounts.Moderate) || slices.ContainsFunc(ops, editsFields) {
		if err := actor.Need(accounts.WriteLinks); err != nil {
			return err
		}
	}
	hasMoreThanURL := func(op Op) bool { return !reflect.DeepEqual(op, Op{Fields: Fields{URL: op.URL}}) }
	if actor.IsAnonymous() && slices.ContainsFunc(ops, hasMoreThanURL) {
		return problem.New(http.StatusForbidden, "forbidden", "without a key, a link has a url and nothing else")
	}
	return nil
}

// write commits a request and waits for its receipt. It commits again with new codes while a generated code is taken.
func (s *Store) write(ctx context.Context, r *request) error {
	queue := s.urgent
	if len(r.tasks) > maxUrgent || r.record != nil {
		queue = s.bulk
		select {
		case s.bulkSlots <- struct{}{}:
			defer func() { <-s.bulkSlots }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	for again := true; again; again = r.needsCodes() {
		if err := s.generateCodes(ctx, r); err != nil {
			return err
		}
		if err := s.submit(queue, r); err != nil {
			return err
		}
	}
	r.receipt = s.receipts.Await(ctx, r.syncPoint)
	return nil
}

// WriteOne is [Store.Write] for a single op. It returns the op's problem as the error.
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

// validate returns a task for each op. The task of an invalid op carries the error.
func (s *Store) validate(ctx context.Context, actor accounts.Actor, ops []Op) []*task {
	readZone := func() (string, error) {
		zone, err := accounts.Zone(ctx, s.db, actor.Workspace)
		return zone.String(), err
	}
	readSchemes := func() ([]string, error) { return s.schemes(ctx) }
	v := validator{schemes: sync.OnceValues(readSchemes), zone: sync.OnceValues(readZone), hashes: map[string]string{}}
	tasks := make([]*task, len(ops))
	for i, op := range ops {
		t := new(task)
		t.validatedOp, t.invalid = v.validate(op)
		t.needsCode = t.wantsGeneratedCode()
		tasks[i] = t
	}
	return tasks
}

func (t *task) wantsGeneratedCode() bool { return t.invalid == nil && t.ID == 0 && !t.custom }

// generateCodes gives a code to each task that needs one. It skips a task whose domain it does not know yet: the
// commit then reads that domain or reports that it is missing.
func (s *Store) generateCodes(ctx context.Context, r *request) error {
	domains := s.domains.Load().ForWorkspace(r.actor.Workspace)
	for _, t := range r.tasks {
		if !t.needsCode {
			continue
		}
		if t.codeTaken {
			t.collisions++
		}
		domain, err := domainNamed(domains, t.Domain)
		if err != nil || domain.ID == 0 {
			continue
		}
		t.codeDomain = domain
		t.Code, err = s.codes.Next(ctx, codes.Request{
			Domain:      domain,
			Workspace:   r.actor.Workspace,
			URL:         t.URL.Value,
			Unguessable: t.Unguessable,
			Collisions:  t.collisions,
		})
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// domainNamed returns the default domain for an empty name.
func domainNamed(domains link.Domains, name string) (link.Domain, error) {
	if name == "" {
		return domains.Default(), nil
	}
	return domains.ByName(name)
}

// submit queues a request for the group commit, and waits for that commit.
func (s *Store) submit(queue chan<- *request, r *request) error {
	r.done = make(chan error, 1)
	select {
	case queue <- r:
	default:
		return problem.New(http.StatusServiceUnavailable, "overloaded", "too many writes are waiting; try again")
	}
	// A queued write is awaited even if its caller has left, because the commit uses the request.
	select {
	case err := <-r.done:
		return err
	case <-s.stopped:
		return errStopped
	}
}
