// Package imagecache holds the uploaded images that an edge serves. The image of an id never changes, so the cache
// needs no invalidation: an edge serves an image only while a link or a domain names its id.
package imagecache

import (
	"context"
	"log/slog"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/sync/semaphore"

	"github.com/edgelink/edgelink/edge/internal/roundtrip"
	"github.com/edgelink/edgelink/internal/cache"
	"github.com/edgelink/edgelink/internal/imagefile"
	"github.com/edgelink/edgelink/internal/retrylog"
)

const (
	maxBytes = 32 << 20
	// maxIdle is how long an image that nobody asks for stays in memory. An erased image is gone after that time.
	maxIdle = time.Hour
	// readTimeout bounds a read, including its wait for the reads before it.
	readTimeout = 5 * time.Second
)

// An Origin is the database.
type Origin interface {
	// ReadImage returns an uploaded image.
	ReadImage(ctx context.Context, id imagefile.ID) (imagefile.File, error)
}

// A Cache is safe for concurrent use. It shares no circuit breaker with the look-ups of links, so those go on when
// images cannot be read, as when the edge's database account lacks the grant for them.
type Cache struct {
	origin    Origin
	roundTrip *roundtrip.Estimator
	files     cache.Of[imagefile.ID, imagefile.File]
	// reading admits one read at a time, so that images take at most one database connection. It also guards failures.
	reading  *semaphore.Weighted
	failures *retrylog.Logger
}

// New returns an empty cache. roundTrip may be nil. The caller must call [Cache.Close].
func New(origin Origin, roundTrip *roundtrip.Estimator, log *slog.Logger) *Cache {
	return &Cache{
		origin:    origin,
		roundTrip: roundTrip,
		files: otter.Must(&otter.Options[imagefile.ID, imagefile.File]{
			MaximumWeight:    maxBytes,
			Weigher:          func(_ imagefile.ID, f imagefile.File) uint32 { return uint32(len(f.Data)) },
			ExpiryCalculator: otter.ExpiryAccessing[imagefile.ID, imagefile.File](maxIdle),
		}),
		reading:  semaphore.NewWeighted(1),
		failures: retrylog.New(log, "read an uploaded image"),
	}
}

// Get returns an image. Concurrent calls for one id share a read. The id must come from a link or a domain, and
// never from a visitor.
func (c *Cache) Get(ctx context.Context, id imagefile.ID) (imagefile.File, error) {
	// A visitor who disconnects must not fail the others who share the read.
	return c.files.Get(context.WithoutCancel(ctx), id, otter.LoaderFunc[imagefile.ID, imagefile.File](c.read))
}

func (c *Cache) read(ctx context.Context, id imagefile.ID) (imagefile.File, error) {
	limited, cancel := c.roundTrip.WithTimeout(ctx, readTimeout)
	defer cancel()
	if err := c.reading.Acquire(limited, 1); err != nil {
		return imagefile.File{}, err
	}
	defer c.reading.Release(1)
	f, err := c.origin.ReadImage(limited, id)
	c.failures.Record(ctx, err)
	return f, err
}

// Close stops the cache's goroutines.
func (c *Cache) Close() { c.files.StopAllGoroutines() }
