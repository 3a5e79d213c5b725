package gateway

import (
	"context"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strconv"

	"github.com/edgelink/edgelink/controlplane/internal/edgesync/jointokens"
	"github.com/edgelink/edgelink/internal/gatewayapi"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

// One response has at most maxPages pages of links, and no further page once its records have maxLinkBytes.
const (
	maxPages     = 20
	maxLinkBytes = 4 << 20
)

// spoolLogID matches the id of an edge's access log. Its random part keeps one edge from naming another's, and its form
// keeps an edge from naming a log of the control planes.
var spoolLogID = regexp.MustCompile(`^\d{1,19}-[a-z2-7]{16}$`)

// addReads routes the calls that read the database. They are the reads that an edge with its own account makes.
func (g *Gateway) addReads() {
	serveCall(g, gatewayapi.ReadHead, g.readHead)
	serveRead(g, gatewayapi.IsPositionLost, isPositionLost)
	serveRead(g, gatewayapi.ReadBatches, readBatches)
	serveRead(g, gatewayapi.CheckComplete, checkComplete)
	serveRead(g, gatewayapi.ReadDomains, withoutInput(origin.ReadDomains))
	serveRead(g, gatewayapi.ReadBans, withoutInput(origin.ReadBans))
	serveRead(g, gatewayapi.ReadSettings, withoutInput(origin.ReadSettings))
	serveRead(g, gatewayapi.ReadSite, origin.ReadSite)
	serveRead(g, gatewayapi.ReadLinks, withCheckedKeys(origin.ReadLinks))
	serveRead(g, gatewayapi.ReadFoldedCodes, withCheckedKeys(origin.ReadFoldedCodes))
	serveRead(g, gatewayapi.ReadNewestFilterGeneration, withoutInput(origin.ReadNewestFilterGeneration))
	serveRead(g, gatewayapi.ReadVisitorKey, withoutInput(origin.ReadVisitorKey))
	serveRead(g, gatewayapi.ReadClickLog, origin.ReadClickLog)
	serveRead(g, gatewayapi.ReadPrefixRules, withoutInput(origin.ReadPrefixRules))
	serveRead(g, gatewayapi.ReadImage, origin.ReadImage)
	serveRead(g, gatewayapi.ReadTopLinks, readTopLinks)
	serveRead(g, gatewayapi.ReadLinkPages, g.readLinkPages)
}

type read[In, Out any] = func(context.Context, sqlscan.Querier, In) (Out, error)

func serveRead[In, Out any](g *Gateway, call gatewayapi.Call[In, Out], answer read[In, Out]) {
	serveCall(g, call, func(ctx context.Context, _ jointokens.JoinedEdge, in In) (Out, error) {
		return answer(ctx, g.cfg.DB, in)
	})
}

func withoutInput[Out any](answer func(context.Context, sqlscan.Querier) (Out, error)) read[gatewayapi.None, Out] {
	return func(ctx context.Context, q sqlscan.Querier, _ gatewayapi.None) (Out, error) { return answer(ctx, q) }
}

func withCheckedKeys[Out any](answer read[[]link.Key, Out]) read[[]link.Key, Out] {
	return func(ctx context.Context, q sqlscan.Querier, keys []link.Key) (out Out, _ error) {
		ofOtherDomain := func(key link.Key) bool { return key.Domain != keys[0].Domain }
		if len(keys) == 0 || len(keys) > gatewayapi.MaxKeys || slices.ContainsFunc(keys, ofOtherDomain) {
			return out, invalid("a look-up has 1 to %d keys of one domain", gatewayapi.MaxKeys)
		}
		return answer(ctx, q, keys)
	}
}

func (g *Gateway) readHead(
	ctx context.Context,
	edge jointokens.JoinedEdge,
	_ gatewayapi.None,
) (gatewayapi.HeadReply, error) {
	head, registered, err := origin.ReadHeadForEdge(ctx, g.cfg.DB, edge.ID)
	if err != nil || registered {
		return gatewayapi.HeadReply{Head: head, Registered: registered}, err
	}
	// The edge may just have been revoked. It should learn that now, and not ask to be registered again.
	_, err = g.cfg.Edges.Authenticate(ctx, edge.ID)
	return gatewayapi.HeadReply{Head: head}, err
}

func isPositionLost(ctx context.Context, q sqlscan.Querier, in gatewayapi.LostRequest) (bool, error) {
	return origin.IsPositionLost(ctx, q, in.Head, in.Position)
}

func checkComplete(ctx context.Context, q sqlscan.Querier, none gatewayapi.None) (gatewayapi.None, error) {
	return none, origin.CheckComplete(ctx, q)
}

func readBatches(ctx context.Context, q sqlscan.Querier, after int64) (bodies []json.RawMessage, _ error) {
	batches, err := origin.ReadBatches(ctx, q, after)
	for _, batch := range batches {
		bodies = append(bodies, encodeForEdges(batch))
	}
	return bodies, err
}

// encodeForEdges encodes a batch without the links' tags, which only control planes need.
func encodeForEdges(batch wire.Batch) []byte {
	for i := range batch.Changes {
		batch.Changes[i].Retagged = nil
	}
	return plainjson.Encode(batch)
}

func readTopLinks(
	ctx context.Context,
	q sqlscan.Querier,
	in gatewayapi.TopLinksRequest,
) (gatewayapi.TopLinksReply, error) {
	links, head, err := origin.ReadTopLinks(ctx, q, in.Epoch, max(0, in.MaxLinks), min(in.MaxBytes, maxLinkBytes))
	return gatewayapi.TopLinksReply{Links: links, Head: head}, err
}

func (g *Gateway) readLinkPages(
	ctx context.Context,
	q sqlscan.Querier,
	before int64,
) (pages []origin.LinkPage, _ error) {
	if err := g.bulkReads.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer g.bulkReads.Release(1)
	for size := 0; len(pages) < maxPages && size < maxLinkBytes; {
		page, err := origin.ReadLinkPage(ctx, q, before)
		if err != nil {
			return nil, err
		}
		pages = append(pages, page)
		if len(page.Rows) == 0 {
			break
		}
		for _, row := range page.Rows {
			size += row.Record.Size()
		}
		before = page.Next()
	}
	return pages, nil
}

func (g *Gateway) sendFilter(w http.ResponseWriter, r *http.Request, _ jointokens.JoinedEdge) error {
	var in gatewayapi.FilterRequest
	if err := readJSON(r, &in); err != nil {
		return err
	}
	data, err := g.readFilter(r.Context(), in.Generation)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set(gatewayapi.SizeHeader, strconv.Itoa(len(data)))
	offset := min(max(in.Offset, 0), len(data))
	_, _ = w.Write(data[offset:]) // It fails only if the edge has left.
	return nil
}

// readFilter reads a whole snapshot before any of it is sent, so that a slow edge holds no connection to the database.
func (g *Gateway) readFilter(ctx context.Context, generation int64) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := g.bulkReads.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer g.bulkReads.Release(1)
	snapshot, err := origin.ReadFilter(ctx, g.cfg.DB, generation)
	if err != nil {
		return nil, err
	}
	return snapshot.Encode()
}
