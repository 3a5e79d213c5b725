package resolve

import (
	"context"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
)

// An Origin is the last tier of a look-up, the database. Its methods are called concurrently.
type Origin interface {
	// ReadLinks reads one or more keys of one domain, together with the head of the change log at which all the
	// records were true. It fails if it cannot tell whether a link exists.
	ReadLinks(ctx context.Context, keys []link.Key) (origin.LinkSet, error)
	// ReadFoldedCodes is like ReadLinks, but says which code answers for each folded key.
	ReadFoldedCodes(ctx context.Context, keys []link.Key) (origin.FoldedCodes, error)
	// ReadPrefixRules returns the rules that forwarded paths are checked against.
	ReadPrefixRules(ctx context.Context) (link.PrefixRules, error)
	// ReadSite returns what a domain serves besides links.
	ReadSite(ctx context.Context, domain int64) (link.Site, error)
}

// A SharedCache holds records for all edges, by epoch. It may lose a record or return an outdated one at any
// time, so the resolver checks the sequence number of each. Its methods are called concurrently.
type SharedCache interface {
	// Get returns the records that it finds. It may return some records together with an error.
	Get(ctx context.Context, epoch string, keys ...link.Key) (map[link.Key]link.Record, error)
	// Put stores each record, unless the cache has a newer one.
	Put(ctx context.Context, epoch string, records []link.Record) error
}
