// Package direct reads an edge's origin over a direct connection to the database. It implements the origin
// interfaces that the edge's other packages declare, which document each method. The queries themselves are in
// package origin, which the control plane shares. For Redis, [origin.LinkCache] is the direct implementation.
package direct

import (
	"context"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

// An Origin reads one database, which is the primary or a replica. It never writes.
type Origin struct{ db sqlscan.Querier }

// New returns an Origin that reads db.
func New(db sqlscan.Querier) *Origin { return &Origin{db: db} }

// ReadHead calls [origin.ReadHeadForEdge].
func (o *Origin) ReadHead(ctx context.Context, edge string) (head origin.Head, registered bool, err error) {
	return origin.ReadHeadForEdge(ctx, o.db, edge)
}

// IsPositionLost calls [origin.IsPositionLost].
func (o *Origin) IsPositionLost(ctx context.Context, head origin.Head, p wire.Position) (bool, error) {
	return origin.IsPositionLost(ctx, o.db, head, p)
}

// ReadBatches calls [origin.ReadBatches].
func (o *Origin) ReadBatches(ctx context.Context, after int64) ([]wire.Batch, error) {
	return origin.ReadBatches(ctx, o.db, after)
}

// ReadChanges calls [origin.ReadChanges].
func (o *Origin) ReadChanges(ctx context.Context, after, upTo int64) ([]wire.Change, error) {
	return origin.ReadChanges(ctx, o.db, after, upTo)
}

// ReadInvalidationsBefore calls [origin.ReadInvalidationsBefore].
func (o *Origin) ReadInvalidationsBefore(ctx context.Context, before int64) ([]wire.Change, error) {
	return origin.ReadInvalidationsBefore(ctx, o.db, before)
}

// CheckComplete calls [origin.CheckComplete].
func (o *Origin) CheckComplete(ctx context.Context) error {
	return origin.CheckComplete(ctx, o.db)
}

// ReadDomains calls [origin.ReadDomains].
func (o *Origin) ReadDomains(ctx context.Context) (link.Domains, error) {
	return origin.ReadDomains(ctx, o.db)
}

// ReadBans calls [origin.ReadBans].
func (o *Origin) ReadBans(ctx context.Context) (link.Bans, error) {
	return origin.ReadBans(ctx, o.db)
}

// ReadSettings calls [origin.ReadSettings].
func (o *Origin) ReadSettings(ctx context.Context) (wire.Settings, error) {
	return origin.ReadSettings(ctx, o.db)
}

// ReadSite calls [origin.ReadSite].
func (o *Origin) ReadSite(ctx context.Context, domain int64) (link.Site, error) {
	return origin.ReadSite(ctx, o.db, domain)
}

// ReadLinks calls [origin.ReadLinks].
func (o *Origin) ReadLinks(ctx context.Context, keys []link.Key) (origin.LinkSet, error) {
	return origin.ReadLinks(ctx, o.db, keys)
}

// ReadLinkPages calls [origin.ReadLinkPage] once.
func (o *Origin) ReadLinkPages(ctx context.Context, before int64) ([]origin.LinkPage, error) {
	page, err := origin.ReadLinkPage(ctx, o.db, before)
	return []origin.LinkPage{page}, err
}

// ReadFoldedCodes calls [origin.ReadFoldedCodes].
func (o *Origin) ReadFoldedCodes(ctx context.Context, keys []link.Key) (origin.FoldedCodes, error) {
	return origin.ReadFoldedCodes(ctx, o.db, keys)
}

// ReadPrefixRules calls [origin.ReadPrefixRules].
func (o *Origin) ReadPrefixRules(ctx context.Context) (link.PrefixRules, error) {
	return origin.ReadPrefixRules(ctx, o.db)
}

// ReadTopLinks calls [origin.ReadTopLinks].
func (o *Origin) ReadTopLinks(
	ctx context.Context,
	epoch string,
	maxLinks, maxBytes int,
) ([]link.Record, wire.Position, error) {
	return origin.ReadTopLinks(ctx, o.db, epoch, maxLinks, maxBytes)
}

// ReadNewestFilterGeneration calls [origin.ReadNewestFilterGeneration].
func (o *Origin) ReadNewestFilterGeneration(ctx context.Context) (int64, error) {
	return origin.ReadNewestFilterGeneration(ctx, o.db)
}

// ReadFilter calls [origin.ReadFilter].
func (o *Origin) ReadFilter(ctx context.Context, generation int64) (wire.Snapshot, error) {
	return origin.ReadFilter(ctx, o.db, generation)
}

// ReadVisitorKey calls [origin.ReadVisitorKey].
func (o *Origin) ReadVisitorKey(ctx context.Context) ([]byte, error) {
	return origin.ReadVisitorKey(ctx, o.db)
}

// ReadClickLog calls [origin.ReadClickLog].
func (o *Origin) ReadClickLog(ctx context.Context, id string) (origin.ClickLog, error) {
	return origin.ReadClickLog(ctx, o.db, id)
}
