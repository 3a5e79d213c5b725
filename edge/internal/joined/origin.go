package joined

import (
	"context"
	"errors"
	"time"

	"github.com/edgelink/edgelink/internal/gatewayapi"
	"github.com/edgelink/edgelink/internal/imagefile"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/ratelimit"
	"github.com/edgelink/edgelink/internal/wire"
)

// The interfaces that the edge's other packages declare document the methods in this file.

// rateLimitTimeout is short, because a visitor is waiting and the edge can also count on its own.
const rateLimitTimeout = 500 * time.Millisecond

// ReadHead calls [gatewayapi.ReadHead]. The gateway knows the edge by its credential.
func (c *Client) ReadHead(ctx context.Context, _ string) (head origin.Head, registered bool, _ error) {
	reply, err := call(ctx, c, gatewayapi.ReadHead, gatewayapi.None{})
	// An edge that has been forgotten, as after a restore, and cannot join again is not registered, and must not serve.
	if problem.Code(err) == gatewayapi.TokenRefused {
		return origin.Head{}, false, nil
	}
	return reply.Head, reply.Registered, err
}

// IsPositionLost calls [gatewayapi.IsPositionLost].
func (c *Client) IsPositionLost(ctx context.Context, head origin.Head, p wire.Position) (bool, error) {
	return call(ctx, c, gatewayapi.IsPositionLost, gatewayapi.LostRequest{Head: head, Position: p})
}

// ReadBatches calls [gatewayapi.ReadBatches].
func (c *Client) ReadBatches(ctx context.Context, after int64) ([]wire.Batch, error) {
	bodies, err := call(ctx, c, gatewayapi.ReadBatches, after)
	if err != nil {
		return nil, err
	}
	if len(bodies) == 0 {
		return nil, errors.New("the control plane has sent no changes")
	}
	batches := make([]wire.Batch, len(bodies))
	for i, body := range bodies {
		batches[i], err = wire.DecodeBatch(body)
		if err != nil {
			return nil, err
		}
	}
	return batches, nil
}

// ReadChanges calls [gatewayapi.ReadBatches].
func (c *Client) ReadChanges(ctx context.Context, after, upTo int64) ([]wire.Change, error) {
	batches, err := c.ReadBatches(ctx, after)
	return origin.ChangesBetween(batches, after, upTo), err
}

// CheckComplete calls [gatewayapi.CheckComplete].
func (c *Client) CheckComplete(ctx context.Context) error {
	_, err := call(ctx, c, gatewayapi.CheckComplete, gatewayapi.None{})
	return err
}

// ReadDomains calls [gatewayapi.ReadDomains].
func (c *Client) ReadDomains(ctx context.Context) (link.Domains, error) {
	return call(ctx, c, gatewayapi.ReadDomains, gatewayapi.None{})
}

// ReadBans calls [gatewayapi.ReadBans].
func (c *Client) ReadBans(ctx context.Context) (link.Bans, error) {
	return call(ctx, c, gatewayapi.ReadBans, gatewayapi.None{})
}

// ReadSettings calls [gatewayapi.ReadSettings].
func (c *Client) ReadSettings(ctx context.Context) (wire.Settings, error) {
	return call(ctx, c, gatewayapi.ReadSettings, gatewayapi.None{})
}

// ReadSite calls [gatewayapi.ReadSite].
func (c *Client) ReadSite(ctx context.Context, domain int64) (link.Site, error) {
	return call(ctx, c, gatewayapi.ReadSite, domain)
}

// ReadLinks calls [gatewayapi.ReadLinks].
func (c *Client) ReadLinks(ctx context.Context, keys []link.Key) (origin.LinkSet, error) {
	return call(ctx, c, gatewayapi.ReadLinks, keys)
}

// ReadLinkPages calls [gatewayapi.ReadLinkPages].
func (c *Client) ReadLinkPages(ctx context.Context, before int64) ([]origin.LinkPage, error) {
	return call(ctx, c, gatewayapi.ReadLinkPages, before)
}

// ReadFoldedCodes calls [gatewayapi.ReadFoldedCodes].
func (c *Client) ReadFoldedCodes(ctx context.Context, keys []link.Key) (origin.FoldedCodes, error) {
	return call(ctx, c, gatewayapi.ReadFoldedCodes, keys)
}

// ReadPrefixRules calls [gatewayapi.ReadPrefixRules].
func (c *Client) ReadPrefixRules(ctx context.Context) (link.PrefixRules, error) {
	return call(ctx, c, gatewayapi.ReadPrefixRules, gatewayapi.None{})
}

// ReadTopLinks calls [gatewayapi.ReadTopLinks].
func (c *Client) ReadTopLinks(
	ctx context.Context,
	epoch string,
	maxLinks, maxBytes int,
) ([]link.Record, wire.Position, error) {
	request := gatewayapi.TopLinksRequest{Epoch: epoch, MaxLinks: maxLinks, MaxBytes: maxBytes}
	reply, err := call(ctx, c, gatewayapi.ReadTopLinks, request)
	return reply.Links, reply.Head, err
}

// ReadNewestFilterGeneration calls [gatewayapi.ReadNewestFilterGeneration].
func (c *Client) ReadNewestFilterGeneration(ctx context.Context) (int64, error) {
	return call(ctx, c, gatewayapi.ReadNewestFilterGeneration, gatewayapi.None{})
}

// ReadVisitorKey calls [gatewayapi.ReadVisitorKey].
func (c *Client) ReadVisitorKey(ctx context.Context) ([]byte, error) {
	return call(ctx, c, gatewayapi.ReadVisitorKey, gatewayapi.None{})
}

// ReadClickLog calls [gatewayapi.ReadClickLog].
func (c *Client) ReadClickLog(ctx context.Context, id string) (origin.ClickLog, error) {
	return call(ctx, c, gatewayapi.ReadClickLog, id)
}

// ReadImage calls [gatewayapi.ReadImage].
func (c *Client) ReadImage(ctx context.Context, id imagefile.ID) (imagefile.File, error) {
	return call(ctx, c, gatewayapi.ReadImage, id)
}

// Take implements [ratelimit.Shared].
func (c *Client) Take(
	ctx context.Context,
	n int,
	buckets []ratelimit.Bucket,
) (short ratelimit.Bucket, wait time.Duration, _ error) {
	ctx, cancel := c.RoundTrip.WithTimeout(ctx, rateLimitTimeout)
	defer cancel()
	reply, err := call(ctx, c, gatewayapi.TakeTokens, gatewayapi.TokenRequest{N: n, Buckets: buckets})
	return reply.Short, reply.Wait, err
}
