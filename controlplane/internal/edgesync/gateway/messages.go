package gateway

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/jointokens"
	"github.com/edgelink/edgelink/internal/gatewayapi"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/ratelimit"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	// These limits are far above what an edge sends.
	maxHeartbeatBytes = 16 << 10
	reportsPerMinute  = 600
	maxBuckets        = 8
	maxRate           = 100_000
)

// edgeBuckets has the beginnings of the names of the rate limits that edges count. No control plane uses these, so an
// edge cannot use up or refill the limits on sign-ins or on the API.
var edgeBuckets = []string{"link ", "report "}

// relayMessage passes an edge's message to NATS, and sends back the reply if its subject has one.
func (g *Gateway) relayMessage(w http.ResponseWriter, r *http.Request, edge jointokens.JoinedEdge) error {
	data, err := readBody(r)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), callTimeout)
	defer cancel()
	var reply []byte
	switch subject := r.PathValue("subject"); subject {
	case wire.HeartbeatsSubject:
		err = g.relayHeartbeat(ctx, edge, data)
	case wire.ClicksSubject:
		err = g.relayClicks(ctx, edge, data)
	case wire.MissedCodesSubject:
		err = g.cfg.NATS.Publish(subject, data)
	case wire.ClickGrantSubject:
		reply, err = g.relayClickGrant(ctx, data)
	case wire.AbuseReportsSubject:
		reply, err = g.relayAbuseReport(ctx, edge, data)
	default:
		err = invalid("an edge may not publish to %.60q", subject)
	}
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	_, _ = w.Write(reply) // It fails only if the edge has left.
	return nil
}

func (g *Gateway) request(ctx context.Context, subject string, data []byte) ([]byte, error) {
	reply, err := g.cfg.NATS.RequestWithContext(ctx, subject, data)
	if err != nil {
		return nil, err
	}
	return reply.Data, nil
}

func (g *Gateway) relayClickGrant(ctx context.Context, data []byte) ([]byte, error) {
	var wanted wire.ClickGrant
	if err := json.Unmarshal(data, &wanted); err != nil || len(wanted) > wire.MaxClickGrant {
		return nil, invalid("it must ask for the clicks of at most %d links", wire.MaxClickGrant)
	}
	return g.request(ctx, wire.ClickGrantSubject, data)
}

func (g *Gateway) relayAbuseReport(ctx context.Context, edge jointokens.JoinedEdge, data []byte) ([]byte, error) {
	bucket := ratelimit.Bucket{Name: "reports through " + edge.ID, PerMinute: reportsPerMinute}
	if _, wait := g.cfg.Limiter.TakeAll(ctx, 1, bucket); wait > 0 {
		return nil, nil // The edge takes an empty reply as "not stored", and asks its visitor to try again later.
	}
	return g.request(ctx, wire.AbuseReportsSubject, data)
}

func (g *Gateway) relayHeartbeat(ctx context.Context, edge jointokens.JoinedEdge, data []byte) error {
	if len(data) > maxHeartbeatBytes {
		return invalid("a heartbeat has at most %d bytes", maxHeartbeatBytes)
	}
	var h wire.Heartbeat
	if err := json.Unmarshal(data, &h); err != nil {
		return invalid("its heartbeat cannot be read: %v", err)
	}
	h.Edge = edge.ID
	h.Name = edge.Name
	h.Joined = true
	h.Features = changelog.FeaturesOfJoinedEdge(h.Features)
	// A position that the log lacks would begin a new epoch, which makes every edge discard its links. A joined edge is
	// not trusted with that. It finds a fork by itself, and its acknowledgements count again after its reset.
	h.Lost = wire.Position{}
	inLog, err := g.isInLog(ctx, h.Position)
	if err != nil {
		return err
	}
	if !inLog {
		h.Position = wire.Position{}
	}
	if !h.Leave {
		return g.cfg.NATS.Publish(wire.HeartbeatsSubject, plainjson.Encode(h))
	}
	if _, err := g.request(ctx, wire.HeartbeatsSubject, plainjson.Encode(h)); err != nil {
		return err
	}
	defer g.identities.Invalidate(edge.ID)
	return g.cfg.Edges.Forget(ctx, edge.ID)
}

func (g *Gateway) isInLog(ctx context.Context, p wire.Position) (bool, error) {
	if g.cfg.Changes.IsVerified(p) {
		return true, nil
	}
	head, err := origin.ReadHead(ctx, g.cfg.DB)
	if err != nil || p.Epoch != head.Epoch {
		return false, err
	}
	lost, err := origin.IsPositionLost(ctx, g.cfg.DB, head, p)
	return !lost, err
}

// relayClicks adds a batch to the stream, as the clicks of the edge that has sent it.
func (g *Gateway) relayClicks(ctx context.Context, edge jointokens.JoinedEdge, data []byte) error {
	batch, err := wire.DecodeClicks(data)
	if err != nil {
		return invalid("%v", err)
	}
	if !spoolLogID.MatchString(batch.LogID) {
		return invalid("%q is not the id of an access log", batch.LogID)
	}
	if batch.SetEdge(edge.Name) {
		data = batch.Encode()
	}
	_, err = g.stream.Publish(ctx, wire.ClicksSubject, data)
	return err
}

func (g *Gateway) takeTokens(
	ctx context.Context,
	_ jointokens.JoinedEdge,
	in gatewayapi.TokenRequest,
) (reply gatewayapi.TokenReply, _ error) {
	switch {
	case len(in.Buckets) > maxBuckets || slices.ContainsFunc(in.Buckets, isNotForEdges):
		return reply, invalid("these are not rate limits of an edge")
	case in.N == 1:
		reply.Short, reply.Wait = g.cfg.Limiter.TakeAll(ctx, 1, in.Buckets...)
	case in.N == -1:
		g.cfg.Limiter.Refund(ctx, 1, in.Buckets...)
	default:
		return reply, invalid("an edge takes or returns one token at a time")
	}
	return reply, nil
}

func isNotForEdges(b ratelimit.Bucket) bool {
	named := slices.ContainsFunc(edgeBuckets, func(prefix string) bool { return strings.HasPrefix(b.Name, prefix) })
	return !named || b.PerDay != 0 || b.PerMinute < 1 || b.PerMinute > maxRate
}

func (g *Gateway) replyToInspect(
	_ context.Context,
	edge jointokens.JoinedEdge,
	in gatewayapi.InspectReply,
) (none gatewayapi.None, _ error) {
	var contents wire.TierContents
	if !wire.IsInspectInbox(in.ReplyTo) || json.Unmarshal(in.Contents, &contents) != nil {
		return none, invalid("this is no reply to an inspection")
	}
	contents.Edge = edge.ID
	return none, g.cfg.NATS.Publish(in.ReplyTo, plainjson.Encode(contents))
}
