// Package tiers shows operators how an edge's tiers are doing: how many answers each
// has given, and what each holds of a link.
package tiers

import (
	"context"
	"encoding/json"
	"log/slog"

	"github.com/nats-io/nats.go"

	"github.com/edgelink/edgelink/edge/internal/nginx"
	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/wire"
)

// A Watch is on the tiers of one edge.
type Watch struct {
	Edge     string
	Resolver *resolve.Resolver
	// Nginx is nil on an edge without one.
	Nginx *nginx.Process
	Log   *slog.Logger

	counts [len(names)]counts
}

// Listen replies on [wire.InspectSubject] until the connection is closed.
func (w *Watch) Listen(nc *nats.Conn) error {
	_, err := nc.Subscribe(wire.InspectSubject, func(msg *nats.Msg) {
		var key link.Key
		err := json.Unmarshal(msg.Data, &key)
		if err == nil {
			err = msg.Respond(plainjson.Encode(w.holding(context.Background(), key)))
		}
		if err != nil {
			w.Log.Warn("a question about a link's tiers was not answered", "error", err)
		}
	})
	return err
}

func (w *Watch) holding(ctx context.Context, key link.Key) wire.TierContents {
	rec, held, excluded := w.Resolver.Peek(key)
	h := wire.TierContents{Edge: w.Edge, HasNginx: w.Nginx != nil, ExcludedByFilter: excluded}
	bans := w.Resolver.Bans()
	if held {
		h.Memory = new(bans.Apply(rec))
	}
	if rec, saved := w.Resolver.Pinned(key); saved {
		h.HotSet = new(bans.Apply(rec))
	}
	if h.HasNginx {
		var err error
		if h.LuaTarget, h.CacheTarget, err = w.Nginx.Peek(ctx, key); err != nil {
			h.Error = err.Error()
		}
	}
	return h
}
