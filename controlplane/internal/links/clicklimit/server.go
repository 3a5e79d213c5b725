// Package clicklimit grants the edges the clicks of links that have a click limit. A click is committed as spent
// before it is granted, so no fault can grant one too many.
package clicklimit

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/retrylog"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	// maxWaiting bounds the queue. A further request is dropped, and times out at its edge. An edge has one request
	// in flight at a time.
	maxWaiting = 1024
	// requestTimeout is shorter than the edge's timeout, so that few clicks are spent for visitors who have left.
	requestTimeout = wire.ClickGrantTimeout * 3 / 4
)

// A Server answers the edges while [Server.Run] runs.
type Server struct {
	db      *db.DB
	links   *links.Store
	log     *slog.Logger
	waiting chan *grantRequest
	// usedUp queues the used-up links that the edges have not been told of. A link that does not fit is queued again
	// at its next visit.
	usedUp chan int64
}

type grantRequest struct {
	msg             *nats.Msg
	wanted, granted wire.ClickGrant
	deadline        time.Time
}

// Open subscribes to the requests for as long as nc is open. The control planes share them as a queue group.
func Open(d *db.DB, store *links.Store, nc *nats.Conn, log *slog.Logger) (*Server, error) {
	s := &Server{
		db:      d,
		links:   store,
		log:     log,
		waiting: make(chan *grantRequest, maxWaiting),
		usedUp:  make(chan int64, links.MaxBatch),
	}
	_, err := nc.QueueSubscribe(wire.ClickGrantSubject, "control", func(msg *nats.Msg) {
		req := &grantRequest{msg: msg, deadline: time.Now().Add(requestTimeout)}
		if json.Unmarshal(msg.Data, &req.wanted) == nil {
			select {
			case s.waiting <- req:
			default:
			}
		}
	})
	if err != nil {
		return nil, fmt.Errorf("listen for clicks to spend: %w", err)
	}
	return s, nil
}

// Run answers requests until ctx ends. It is a group commit: the requests that arrive during one commit share the next.
func (s *Server) Run(ctx context.Context) {
	markLog := retrylog.New(s.log, "close the links that are used up")
	spendLog := retrylog.New(s.log, "spend the clicks of limited links")
	var marker sync.WaitGroup
	defer marker.Wait()
	marker.Go(func() {
		loop.InBatches(ctx, s.usedUp, func(ctx context.Context, ids []int64) {
			markLog.Record(ctx, loop.Recover(func() error { return s.markUsedUp(ctx, ids) }))
		})
	})
	loop.InBatches(ctx, s.waiting, func(ctx context.Context, requests []*grantRequest) {
		spendLog.Record(ctx, loop.Recover(func() error { return s.answer(ctx, requests) }))
	})
}

func (s *Server) answer(ctx context.Context, requests []*grantRequest) error {
	requests = slices.DeleteFunc(requests, func(req *grantRequest) bool { return time.Now().After(req.deadline) })
	if len(requests) == 0 {
		return nil
	}
	ctx, cancel := context.WithDeadline(ctx, requests[len(requests)-1].deadline)
	defer cancel()
	var balances []balance
	err := s.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) (err error) {
		balances, err = s.spend(ctx, tx, requests)
		return err
	})
	for _, req := range requests {
		var reply []byte
		if err == nil {
			reply = plainjson.Encode(req.granted)
		}
		_ = req.msg.Respond(reply) // An edge that gets no reply answers 503.
	}
	if err != nil {
		return err
	}
	for _, current := range balances {
		if current.limit > 0 && current.spent >= current.limit {
			select {
			case s.usedUp <- current.link:
			default:
			}
		}
	}
	return nil
}

// A balance is how many clicks a link has spent, and its limit.
type balance struct{ link, spent, limit int64 }

func (s *Server) spend(ctx context.Context, tx *sql.Tx, requests []*grantRequest) ([]balance, error) {
	r, err := lastReplay.Read(ctx, tx)
	if err != nil {
		return nil, err
	}
	if r.Running {
		return nil, errReplaying
	}
	wanted := wire.ClickGrant{}
	for _, req := range requests {
		req.granted = wire.ClickGrant{}
		maps.Copy(wanted, req.wanted)
	}
	balances, err := lockBalances(ctx, s.db, tx, slices.Collect(maps.Keys(wanted)))
	if err != nil {
		return nil, err
	}
	for i := range balances {
		current := &balances[i]
		for _, req := range requests {
			n := max(0, req.wanted[current.link])
			if current.limit > 0 { // The limit is zero if it has just been removed.
				n = max(0, min(n, current.limit-current.spent))
				current.spent += n
			}
			if n > 0 {
				req.granted[current.link] = n
			}
		}
	}
	return balances, storeBalances(ctx, s.db, tx, balances)
}

// lockBalances locks the rows of the links, and creates those that are missing. All control planes lock in the order of
// the ids, which avoids deadlocks.
func lockBalances(ctx context.Context, d *db.DB, tx *sql.Tx, ids []int64) ([]balance, error) {
	slices.Sort(ids)
	rows := make([][]any, len(ids))
	for i, id := range ids {
		rows[i] = []any{id, 0}
	}
	if err := d.Upsert(ctx, tx, "allowances (link_id, spent)", rows, "spent = spent"); err != nil {
		return nil, err
	}
	balances, err := db.SelectIn(ctx, tx, func(row *balance) []any { return []any{&row.link, &row.spent, &row.limit} },
		`SELECT a.link_id, a.spent, l.max_clicks FROM allowances a JOIN links l ON l.id = a.link_id
		WHERE a.link_id IN %s`, ids)
	if err != nil {
		return nil, fmt.Errorf("read allowances: %w", err)
	}
	return balances, nil
}

func storeBalances(ctx context.Context, d *db.DB, tx *sql.Tx, balances []balance) error {
	rows := make([][]any, len(balances))
	for i, b := range balances {
		rows[i] = []any{b.link, b.spent}
	}
	return d.Upsert(ctx, tx, "allowances (link_id, spent)", rows, "spent = new.spent")
}

// markUsedUp sends links through the write path, which tells the edges that they are used up. From then on the edges
// answer for these links without asking.
func (s *Server) markUsedUp(ctx context.Context, ids []int64) error {
	slices.Sort(ids)
	var ops []links.Op
	for _, id := range slices.Compact(ids) {
		ops = append(ops, links.Op{ID: id})
	}
	_, _, err := s.links.Write(ctx, accounts.SystemActor("click limit"), "", ops...)
	return err
}

// ImportSpent stores the clicks that imported links had spent elsewhere, by link id.
func ImportSpent(ctx context.Context, tx *sql.Tx, spent map[int64]int64) error {
	var rows [][]any
	for id, n := range spent {
		rows = append(rows, []any{id, n})
	}
	return db.Insert(ctx, tx, "allowances (link_id, spent)", rows)
}
