package links

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// outcomesKept is how long an idempotency key holds at least.
const outcomesKept = 24 * time.Hour

// A once is a write's idempotency key and its ops, both as digests.
type once struct{ name, request string }

func newOnce(actor accounts.Actor, key string, ops []Op) *once {
	if key == "" {
		return nil
	}
	request := sha256.New()
	for _, op := range ops {
		op.Password.Value = "" // a quick hash would give it away
		writeFingerprint(request, op)
	}
	if actor.IsAnonymous() { // strangers may well choose the same key
		key = string(request.Sum([]byte(key)))
	}
	name := sha256.Sum256(fmt.Append(nil, actor.Workspace, actor.Creator(), " ", key))
	return &once{fmt.Sprintf("%x", name), fmt.Sprintf("%x", request.Sum(nil))}
}

// An outcome is what came of such a write. It is committed with the write's links,
// so a retry finds both or neither.
type outcome struct {
	once
	results []keptResult
	isNew   bool
}

type keptResult struct {
	Link    int64            `json:"link,omitempty"`
	Reused  bool             `json:"reused,omitempty"`
	Problem *problem.Problem `json:"problem,omitempty"`
}

func readOutcomes(ctx context.Context, q sqlscan.Querier, requests []*request) (map[string]*outcome, error) {
	var names []string
	for _, r := range requests {
		if r.once != nil {
			names = append(names, r.once.name)
		}
	}
	found, err := db.SelectIn(
		ctx,
		q,
		func(o *outcome) []any { return []any{&o.name, &o.request, sqlscan.JSON(&o.results)} },
		`SELECT name, request, results FROM idempotent_writes WHERE name IN %s`,
		names,
	)
	if err != nil {
		return nil, fmt.Errorf("look up idempotency keys: %w", err)
	}
	outcomes := map[string]*outcome{}
	for _, o := range found {
		outcomes[o.name] = &o
	}
	return outcomes, nil
}

// replay answers a request that has been made before, with its links as they are now.
func (g *group) replay(ctx context.Context, r *request) (replayed bool, _ error) {
	if r.once == nil || g.onces[r.once.name] == nil {
		return false, nil
	}
	o := g.onces[r.once.name]
	if o.request != r.once.request {
		r.err = problem.Invalid("", "idempotency_key_reused", "this Idempotency-Key was used for another request")
		return true, nil
	}
	ids := make([]int64, len(o.results))
	for i, kept := range o.results {
		ids[i] = kept.Link
	}
	stored, err := readByID(ctx, g.tx, g.domains, ids)
	for i, kept := range o.results {
		l, inGroup := g.links[kept.Link]
		if !inGroup {
			l = stored[kept.Link]
		}
		r.tasks[i].needsCode = false
		r.tasks[i].result = Result{Link: l, Reused: kept.Reused}
		if kept.Problem != nil {
			r.tasks[i].result.Err = kept.Problem
		}
	}
	return true, err
}

// noteOutcome keeps nothing of a write that was refused whole, which may be put
// right and sent again under its key.
func (g *group) noteOutcome(r *request) {
	if r.once == nil || !slices.ContainsFunc(r.tasks, func(t *task) bool { return t.result.Err == nil }) {
		return
	}
	o := &outcome{once: *r.once, isNew: true}
	for _, t := range r.tasks {
		kept := keptResult{Link: t.result.Link.ID, Reused: t.result.Reused}
		kept.Problem, _ = errors.AsType[*problem.Problem](t.result.Err)
		o.results = append(o.results, kept)
	}
	g.onces[o.name] = o
}

func (g *group) storeOutcomes(ctx context.Context) error {
	var rows [][]any
	for _, o := range g.onces {
		if o.isNew {
			rows = append(rows, []any{o.name, o.request, g.tx.Now.UnixMilli(), string(plainjson.Encode(o.results))})
		}
	}
	return db.Insert(ctx, g.tx.Tx, "idempotent_writes (name, request, made_at, results)", rows)
}
