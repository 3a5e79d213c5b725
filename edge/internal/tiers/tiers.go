// Package tiers shows operators how an edge's tiers are doing. It counts the answers that each tier has given,
// and replies to requests to inspect what each tier holds for a link.
package tiers

import (
	"context"
	"encoding/json"
	"log/slog"

	"github.com/edgelink/edgelink/edge/internal/bus"
	"github.com/edgelink/edgelink/edge/internal/nginx"
	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/wire"
)

// A Monitor observes the tiers of one edge.
type Monitor struct {
	// Edge is the edge's id.
	Edge     string
	Resolver *resolve.Resolver
	// Nginx is nil on an edge without one.
	Nginx *nginx.Process
	Log   *slog.Logger

	counts [len(names)]counts
}

// Listen answers the requests on [wire.InspectSubject].
func (m *Monitor) Listen(b bus.Bus) error {
	return b.Subscribe(wire.InspectSubject, func(request []byte) (reply []byte) {
		var key link.Key
		if err := json.Unmarshal(request, &key); err != nil {
			m.Log.Warn("a request to inspect a link's tiers cannot be read", "error", err)
			return nil
		}
		return plainjson.Encode(m.inspect(context.Background(), key))
	})
}

// inspect returns what each tier holds for a key.
func (m *Monitor) inspect(ctx context.Context, key link.Key) wire.TierContents {
	rec, held, excluded := m.Resolver.Peek(key)
	h := wire.TierContents{Edge: m.Edge, HasNginx: m.Nginx != nil, ExcludedByFilter: excluded}
	bans := m.Resolver.Bans()
	if held {
		h.Memory = new(bans.Apply(rec))
	}
	if rec, saved := m.Resolver.Stored(key); saved {
		h.Stored = new(bans.Apply(rec))
	}
	if h.HasNginx {
		var err error
		h.LuaTarget, h.CacheTarget, err = m.Nginx.Peek(ctx, key)
		if err != nil {
			h.Error = err.Error()
		}
	}
	return h
}
