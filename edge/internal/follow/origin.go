package follow

import (
	"context"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/wire"
)

// An Origin is everything that a follower reads. It must answer from the primary database, because a head that
// is behind the edge looks like lost commits. Its methods are called concurrently.
type Origin interface {
	LogReader
	StateReader
	FilterReader
}

// A LogReader reads the change log.
type LogReader interface {
	// ReadHead returns the extent of the log, and whether the edge was in the registry at that head.
	ReadHead(ctx context.Context, edge string) (head origin.Head, registered bool, err error)
	// IsPositionLost reports whether the log that ends at head has lost a position. A position that has been
	// pruned, or is of another epoch, does not count as lost.
	IsPositionLost(ctx context.Context, head origin.Head, p wire.Position) (bool, error)
	// ReadBatches returns the first page of the batches with changes after a sequence number, which must be
	// before the head. It returns at least one batch, or an error such as [origin.ErrPruned].
	ReadBatches(ctx context.Context, after int64) ([]wire.Batch, error)
	// ReadChanges returns the first page of the changes in (after, upTo]. The range must not be empty or reach
	// past the head.
	ReadChanges(ctx context.Context, after, upTo int64) ([]wire.Change, error)
}

// An InvalidationReader reads the changes that may have outdated the records in Redis or a replica.
type InvalidationReader interface {
	// ReadInvalidationsBefore returns the last page of changes before a sequence number, oldest first. It may
	// leave out changes that are not [wire.LinkChanged]. The page is empty at the start of the log.
	ReadInvalidationsBefore(ctx context.Context, before int64) ([]wire.Change, error)
}

// A StateReader reads the state from which an edge continues after a reset.
type StateReader interface {
	// CheckComplete returns an error if the database lacks links, as it does while a dump is being loaded.
	CheckComplete(ctx context.Context) error
	// ReadDomains returns all short domains.
	ReadDomains(ctx context.Context) (link.Domains, error)
	// ReadBans returns the takedowns that are still being written to their links.
	ReadBans(ctx context.Context) (link.Bans, error)
	// ReadSettings returns the settings that all edges share.
	ReadSettings(ctx context.Context) (wire.Settings, error)
	// ReadLinks reads one or more keys of one domain, together with the head at which all the records were true.
	ReadLinks(ctx context.Context, keys []link.Key) (origin.LinkSet, error)
	// ReadLinkPages returns one or more consecutive pages of all addresses, whose row ids are below before.
	ReadLinkPages(ctx context.Context, before int64) ([]origin.LinkPage, error)
	// ReadTopLinks returns the most visited links, the most visited first, and the head at which they were true.
	// It returns no links if the database is in another epoch.
	ReadTopLinks(ctx context.Context, epoch string, maxLinks, maxBytes int) ([]link.Record, wire.Position, error)
}

// A FilterReader reads snapshots of the Bloom filter.
type FilterReader interface {
	// ReadNewestFilterGeneration returns the generation of the newest snapshot, or zero if there is none.
	ReadNewestFilterGeneration(ctx context.Context) (int64, error)
	// ReadFilter downloads a snapshot and verifies its checksum.
	ReadFilter(ctx context.Context, generation int64) (wire.Snapshot, error)
}
