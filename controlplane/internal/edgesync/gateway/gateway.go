// Package gateway serves the edges that have joined over HTTPS. It reads the database and speaks to NATS and Redis for
// them, so that they need no credentials of those. Package gatewayapi defines the protocol.
//
// A joined edge is trusted with links and their visitors' requests. Its heartbeats, clicks and replies are given its
// own id and name before any other part sees them.
package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/klauspost/compress/gzhttp"
	"github.com/maypok86/otter/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/jointokens"
	"github.com/edgelink/edgelink/internal/cache"
	"github.com/edgelink/edgelink/internal/gatewayapi"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/ratelimit"
)

const (
	maxIdentities = 10_000
	// These keep edges that load their stores, and requests with unknown credentials, from taking all connections to
	// the database.
	maxBulkReads     = 2
	maxStrangerReads = 2
	// callTimeout bounds the work for a request whose edge has not given up sooner.
	callTimeout = time.Minute
)

// Config is what a gateway needs.
type Config struct {
	DB      *db.DB
	Changes *changelog.Log
	Edges   *jointokens.Store
	NATS    *nats.Conn
	Limiter *ratelimit.Limiter
	Log     *slog.Logger
}

// A Gateway is the handler of the paths under [gatewayapi.Prefix].
type Gateway struct {
	cfg           Config
	mux           *http.ServeMux
	stream        jetstream.JetStream
	identities    cache.Of[string, identity]
	strangerReads *semaphore.Weighted
	bulkReads     *semaphore.Weighted
	events        broadcaster
	// Every edge repeats its requests during an outage, so only some failures are logged.
	failureLog rate.Sometimes
}

// Open returns a gateway that is subscribed to NATS for as long as the connection is open. Its streams end with ctx.
func Open(ctx context.Context, cfg Config) (*Gateway, error) {
	stream, err := jetstream.New(cfg.NATS)
	if err != nil {
		return nil, err
	}
	g := &Gateway{
		cfg:           cfg,
		mux:           http.NewServeMux(),
		stream:        stream,
		identities:    otter.Must(&otter.Options[string, identity]{MaximumSize: maxIdentities}),
		strangerReads: semaphore.NewWeighted(maxStrangerReads),
		bulkReads:     semaphore.NewWeighted(maxBulkReads),
		events:        broadcaster{done: ctx.Done(), queues: map[*eventQueue]struct{}{}},
		failureLog:    rate.Sometimes{Interval: 10 * time.Second},
	}
	context.AfterFunc(ctx, func() { g.identities.StopAllGoroutines() })
	g.route(gatewayapi.Join.Path(), g.join)
	g.route(gatewayapi.EventsPath, g.forEdge(g.streamEvents))
	g.route(gatewayapi.MessagesPath+"{subject}", g.forEdge(g.relayMessage))
	g.route(gatewayapi.FilterPath, g.forEdge(g.sendFilter))
	serveCall(g, gatewayapi.TakeTokens, g.takeTokens)
	serveCall(g, gatewayapi.ReplyToInspect, g.replyToInspect)
	g.addReads()
	return g, g.subscribe()
}

func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	r.Body = http.MaxBytesReader(w, r.Body, gatewayapi.MaxRequestBytes)
	g.mux.ServeHTTP(w, r)
}

// A handler returns an error only if it has not begun its response.
type handler func(http.ResponseWriter, *http.Request) error

type edgeHandler func(http.ResponseWriter, *http.Request, jointokens.JoinedEdge) error

func (g *Gateway) route(path string, h handler) { g.mux.Handle("POST "+path, g.withProblems(h)) }

// withProblems sends a handler's error as a problem. An edge never learns the cause of an unexpected error.
func (g *Gateway) withProblems(h handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		err := h(w, r)
		if err == nil || r.Context().Err() != nil {
			return
		}
		p, expected := errors.AsType[*problem.Problem](err)
		if !expected {
			g.failureLog.Do(func() { g.cfg.Log.Warn("an edge's request failed", "path", r.Pattern, "error", err) })
			p = problem.New(
				http.StatusServiceUnavailable,
				"unavailable",
				"a backend failed; the control plane's log has the cause",
			)
		}
		w.Header().Set("Content-Type", "application/problem+json")
		w.WriteHeader(p.Status)
		_, _ = w.Write(plainjson.Encode(p)) // It fails only if the edge has left.
	})
}

// serveCall routes a call to the function that answers it.
func serveCall[In, Out any](
	g *Gateway,
	call gatewayapi.Call[In, Out],
	answer func(context.Context, jointokens.JoinedEdge, In) (Out, error),
) {
	h := g.forEdge(func(w http.ResponseWriter, r *http.Request, edge jointokens.JoinedEdge) error {
		return respondJSON(w, r, func(ctx context.Context, in In) (Out, error) { return answer(ctx, edge, in) })
	})
	g.mux.Handle("POST "+call.Path(), gzhttp.GzipHandler(g.withProblems(h)))
}

func respondJSON[In, Out any](
	w http.ResponseWriter,
	r *http.Request,
	answer func(context.Context, In) (Out, error),
) error {
	var in In
	if err := readJSON(r, &in); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), callTimeout)
	defer cancel()
	out, err := answer(ctx, in)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(plainjson.Encode(out)) // It fails only if the edge has left.
	return nil
}

func readJSON(r *http.Request, in any) error {
	body, err := readBody(r)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(body, in); err != nil {
		return invalid("its JSON cannot be read: %v", err)
	}
	return nil
}

func readBody(r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, invalid("its body cannot be read: %v", err)
	}
	return body, nil
}

func invalid(format string, args ...any) error {
	return problem.New(http.StatusBadRequest, "request_invalid", "the edge's request is invalid: %s",
		fmt.Sprintf(format, args...))
}
