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

// idempotencyRetention is how long an idempotency key holds at least.
const idempotencyRetention = 24 * time.Hour

// An idempotencyKey identifies a write that may be repeated.
type idempotencyKey struct {
	// name is the digest of the client's key and the actor.
	name string
	// request is the digest of the ops.
	request string
}

// newIdempotencyKey returns nil for an empty key.
func newIdempotencyKey(actor accounts.Actor, key string, ops []Op) *idempotencyKey {
	if key == "" {
		return nil
	}
	request := sha256.New()
	for _, op := range ops {
		op.Password.Value = "" // A fast hash of the password could be cracked.
		writeFingerprint(request, op)
	}
	// Anonymous users share one actor, and two of them may choose the same key.
	if actor.IsAnonymous() {
		key = string(request.Sum([]byte(key)))
	}
	name := sha256.Sum256(fmt.Append(nil, actor.Workspace, actor.Creator(), " ", key))
	return &idempotencyKey{name: fmt.Sprintf("%x", name), request: fmt.Sprintf("%x", request.Sum(nil))}
}

// A storedResponse holds the results of a write with an idempotency key. It is committed with the write's links, so a
// retry finds both or neither.
type storedResponse struct {
	idempotencyKey
	results []storedResult
	isNew   bool
}

type storedResult struct {
	Link    int64            `json:"link,omitempty"`
	Reused  bool             `json:"reused,omitempty"`
	Problem *problem.Problem `json:"problem,omitempty"`
}

func readResponses(ctx context.Context, q sqlscan.Querier, requests []*request) (map[string]*storedResponse, error) {
	var names []string
	for _, r := range requests {
		if r.idempotency != nil {
			names = append(names, r.idempotency.name)
		}
	}
	found, err := db.SelectIn(ctx, q,
		func(o *storedResponse) []any { return []any{&o.name, &o.request, sqlscan.JSON(&o.results)} },
		`SELECT name, request, results FROM idempotent_writes WHERE name IN %s`, names)
	if err != nil {
		return nil, fmt.Errorf("look up idempotency keys: %w", err)
	}
	responses := map[string]*storedResponse{}
	for _, o := range found {
		responses[o.name] = &o
	}
	return responses, nil
}

// replay answers a repeated request from its stored response. The results show the links as they are now.
func (g *group) replay(ctx context.Context, r *request) (replayed bool, _ error) {
	if r.idempotency == nil || g.responses[r.idempotency.name] == nil {
		return false, nil
	}
	o := g.responses[r.idempotency.name]
	if o.request != r.idempotency.request {
		r.err = problem.Invalid("", "idempotency_key_reused", "this Idempotency-Key was used for another request")
		return true, nil
	}
	ids := make([]int64, len(o.results))
	for i, stored := range o.results {
		ids[i] = stored.Link
	}
	links, err := g.store.readByID(ctx, g.tx, g.domains, ids)
	for i, stored := range o.results {
		l, inGroup := g.links[stored.Link]
		if !inGroup {
			l = links[stored.Link]
		}
		r.tasks[i].needsCode = false
		r.tasks[i].result = Result{Link: l, Reused: stored.Reused}
		if stored.Problem != nil {
			r.tasks[i].result.Err = stored.Problem
		}
	}
	return true, err
}

// rememberResponse keeps the results of a request under its idempotency key. It keeps nothing if every op was refused,
// so that the client can correct the request and send it again with the same key.
func (g *group) rememberResponse(r *request) {
	succeeded := func(t *task) bool { return t.result.Err == nil }
	if r.idempotency == nil || !slices.ContainsFunc(r.tasks, succeeded) {
		return
	}
	o := &storedResponse{idempotencyKey: *r.idempotency, isNew: true}
	for _, t := range r.tasks {
		stored := storedResult{Link: t.result.Link.ID, Reused: t.result.Reused}
		stored.Problem, _ = errors.AsType[*problem.Problem](t.result.Err)
		o.results = append(o.results, stored)
	}
	g.responses[o.name] = o
}

func (g *group) saveResponses(ctx context.Context) error {
	var rows [][]any
	for _, o := range g.responses {
		if o.isNew {
			rows = append(rows, []any{o.name, o.request, g.tx.Now.UnixMilli(), string(plainjson.Encode(o.results))})
		}
	}
	return db.Insert(ctx, g.tx.Tx, "idempotent_writes (name, request, made_at, results)", rows)
}
