// Package clicklimit spends the clicks of limited links for the edges. A click is
// committed before it is granted, so no fault can grant one too many.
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
	// Past maxWaiting messages the next is dropped, and its edge gives up on it. An
	// edge has one under way at a time.
	maxWaiting = 1024
	// patience ends before the edge's, so that little is spent for nobody.
	patience = wire.ClickGrantTimeout * 3 / 4
)

// A Server answers the edges while [Server.Run] runs.
type Server struct {
	db      *db.DB
	links   *links.Store
	log     *slog.Logger
	waiting chan *ask
	// usedUp has links that edges still ask for in vain. One that does not fit is
	// asked for again.
	usedUp chan int64
}

type ask struct {
	msg             *nats.Msg
	wanted, granted wire.ClickGrant
	deadline        time.Time
}

// Open listens for as long as nc is open. Control planes share the work.
func Open(d *db.DB, store *links.Store, nc *nats.Conn, log *slog.Logger) (*Server, error) {
	b := &Server{
		db:      d,
		links:   store,
		log:     log,
		waiting: make(chan *ask, maxWaiting),
		usedUp:  make(chan int64, links.MaxBatch),
	}
	_, err := nc.QueueSubscribe(wire.ClickGrantSubject, "control", func(msg *nats.Msg) {
		a := &ask{msg: msg, deadline: time.Now().Add(patience)}
		if json.Unmarshal(msg.Data, &a.wanted) == nil {
			select {
			case b.waiting <- a:
			default:
			}
		}
	})
	if err != nil {
		return nil, fmt.Errorf("listen for clicks to spend: %w", err)
	}
	return b, nil
}

// Run spends until ctx ends. The asks that arrive during one commit share the next.
func (b *Server) Run(ctx context.Context) {
	closing := retrylog.New(b.log, "close the links that are used up")
	spending := retrylog.New(b.log, "spend the clicks of limited links")
	var closer sync.WaitGroup
	defer closer.Wait()
	closer.Go(func() {
		loop.InBatches(ctx, b.usedUp, func(ctx context.Context, ids []int64) {
			closing.Record(ctx, loop.Recover(func() error { return b.close(ctx, ids) }))
		})
	})
	loop.InBatches(ctx, b.waiting, func(ctx context.Context, asks []*ask) {
		spending.Record(ctx, loop.Recover(func() error { return b.answer(ctx, asks) }))
	})
}

func (b *Server) answer(ctx context.Context, asks []*ask) error {
	if asks = slices.DeleteFunc(asks, func(a *ask) bool { return time.Now().After(a.deadline) }); len(asks) == 0 {
		return nil
	}
	ctx, cancel := context.WithDeadline(ctx, asks[len(asks)-1].deadline)
	defer cancel()
	var balances []balance
	err := b.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) (err error) {
		balances, err = b.spend(ctx, tx, asks)
		return err
	})
	for _, a := range asks {
		var reply []byte
		if err == nil {
			reply = plainjson.Encode(a.granted)
		}
		_ = a.msg.Respond(reply) // an edge that hears nothing answers 503
	}
	for _, a := range balances {
		if err == nil && a.limit > 0 && a.spent >= a.limit {
			select {
			case b.usedUp <- a.link:
			default:
			}
		}
	}
	return err
}

type balance struct{ link, spent, limit int64 }

func (b *Server) spend(ctx context.Context, tx *sql.Tx, asks []*ask) ([]balance, error) {
	r, err := lastReplay.Read(ctx, tx)
	if err != nil {
		return nil, err
	}
	if r.Running {
		return nil, errReplaying
	}
	wanted := wire.ClickGrant{}
	for _, a := range asks {
		a.granted = wire.ClickGrant{}
		maps.Copy(wanted, a.wanted)
	}
	balances, err := lockBalances(ctx, b.db, tx, slices.Collect(maps.Keys(wanted)))
	if err != nil {
		return nil, err
	}
	for i := range balances {
		held := &balances[i]
		for _, a := range asks {
			n := max(0, a.wanted[held.link])
			if held.limit > 0 { // or else it has just been lifted
				n = max(0, min(n, held.limit-held.spent))
				held.spent += n
			}
			if n > 0 {
				a.granted[held.link] = n
			}
		}
	}
	return balances, storeBalances(ctx, b.db, tx, balances)
}

// lockBalances locks the rows, in one order on all control planes, whether or not they were there.
func lockBalances(ctx context.Context, d *db.DB, tx *sql.Tx, ids []int64) ([]balance, error) {
	slices.Sort(ids)
	rows := make([][]any, len(ids))
	for i, id := range ids {
		rows[i] = []any{id, 0}
	}
	if err := d.Upsert(ctx, tx, "allowances (link_id, spent)", rows, "spent = spent"); err != nil {
		return nil, err
	}
	balances, err := db.SelectIn(ctx, tx, func(a *balance) []any { return []any{&a.link, &a.spent, &a.limit} },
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

// close has the write path look at links again, which tells the edges that they
// are used up. From then on they ask no more, and need no origin to say so.
func (b *Server) close(ctx context.Context, ids []int64) error {
	slices.Sort(ids)
	var ops []links.Op
	for _, id := range slices.Compact(ids) {
		ops = append(ops, links.Op{ID: id})
	}
	_, _, err := b.links.Write(ctx, accounts.SystemActor("click limit"), "", ops...)
	return err
}

// Carry gives new links the clicks that they had spent elsewhere, by their ids.
func Carry(ctx context.Context, tx *sql.Tx, spent map[int64]int64) error {
	var rows [][]any
	for id, n := range spent {
		rows = append(rows, []any{id, n})
	}
	return db.Insert(ctx, tx, "allowances (link_id, spent)", rows)
}
