package clicks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/accounts/slots"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/packed"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	// maxBehind is how many bytes of new clicks may wait for each reader.
	maxBehind = 16 << 20
	// idleAfter is how long [Reader.Next] waits for new clicks.
	idleAfter = 250 * time.Millisecond
	// A reader forgets what it knows of links and domains this often.
	refreshEvery = 2 * time.Second
	// clockSlack is how far an edge's clock may be ahead of NATS's.
	clockSlack = time.Minute
)

// readerLimits is how many may read single clicks at once.
var readerLimits = slots.Limits{Caller: 32, Workspace: 48, Total: 64}

// A Feed hands out the single clicks that the stream holds.
type Feed struct {
	stream  *Stream
	catalog *OwnerCache
	db      *db.DB
	readers *slots.Pool
}

// NewFeed returns a feed.
func NewFeed(stream *Stream, catalog *OwnerCache, d *db.DB) *Feed {
	return &Feed{stream: stream, catalog: catalog, db: d, readers: slots.New(readerLimits)}
}

// A ReadRequest is which clicks to read.
type ReadRequest struct {
	Subject
	// Since leaves out the clicks before it. Until, if set, leaves out those from then on.
	Since, Until time.Time
	// Past asks for those that the stream holds, and Future for those to come.
	Past, Future bool
}

// A Reader gives each click once, in the order in which edges shipped them.
type Reader struct {
	feed         *Feed
	actor        accounts.Actor
	scope        Selection
	since, until int64
	seen         map[string]wire.Ranges

	// past ends with the message at last. Each source is nil if it has no more.
	past   jetstream.MessagesContext
	last   uint64
	future *nats.Subscription

	sieve     *Filter
	domains   link.Domains
	refreshed time.Time
}

// Open returns a reader, which its caller must close.
func (f *Feed) Open(ctx context.Context, actor accounts.Actor, w ReadRequest) (*Reader, error) {
	scope, err := w.Resolve(ctx, f.db, actor)
	if err != nil {
		return nil, err
	}
	if !f.readers.TryAcquire(actor, 1) {
		return nil, problem.New(http.StatusTooManyRequests, "too_many_readers",
			"too many clients are reading clicks; the limit is %v", readerLimits)
	}
	r := &Reader{feed: f, actor: actor, scope: scope, since: w.Since.UnixMilli(), seen: map[string]wire.Ranges{}}
	r.until = cmp.Or(sqlscan.Millis(w.Until), math.MaxInt64)
	if err := r.connect(ctx, w); err != nil {
		r.Close()
		f.stream.log.Warn("clicks cannot be read", "error", err)
		return nil, problem.New(
			http.StatusServiceUnavailable,
			"unavailable",
			"NATS, which holds the single clicks, did not answer",
		)
	}
	return r, nil
}

// connect listens first, so that no click falls between the past and the future.
func (r *Reader) connect(ctx context.Context, w ReadRequest) (err error) {
	if w.Future {
		if r.future, err = r.feed.stream.js.Conn().SubscribeSync(wire.ClicksSubject); err != nil {
			return err
		}
		if err := r.future.SetPendingLimits(-1, maxBehind); err != nil {
			return err
		}
	}
	stream, err := r.feed.stream.ensure(ctx)
	if err != nil || !w.Past {
		return err
	}
	cfg := jetstream.OrderedConsumerConfig{MaxResetAttempts: 3}
	if start := w.Since.Add(-clockSlack); start.After(stream.CachedInfo().State.FirstTime) {
		cfg.DeliverPolicy = jetstream.DeliverByStartTimePolicy
		cfg.OptStartTime = &start
	}
	consumer, err := stream.OrderedConsumer(ctx, cfg)
	if err != nil || consumer.CachedInfo().NumPending == 0 {
		return err
	}
	r.last = stream.CachedInfo().State.LastSeq
	r.past, err = consumer.Messages(jetstream.PullMaxMessages(8))
	return err
}

// Close ends the reading.
func (r *Reader) Close() {
	if r.past != nil {
		r.past.Stop()
	}
	if r.future != nil {
		_ = r.future.Unsubscribe() // it fails only on a connection that is closed
	}
	r.feed.readers.Release(r.actor, 1)
}

// More reports whether there is anything left to wait for.
func (r *Reader) More() bool { return r.past != nil || r.future != nil }

// A Page is some clicks. They are made up for users only when asked for.
type Page struct {
	batch   *wire.ClickBatch
	picked  []int
	domains link.Domains
}

// Len returns the number of clicks.
func (p Page) Len() int { return len(p.picked) }

// At returns a click.
func (p Page) At(i int) Click { return newClick(p.batch, p.Raw(i), p.domains) }

// Raw returns a click as it was shipped.
func (p Page) Raw(i int) *wire.Click { return &p.batch.Clicks[p.picked[i]] }

// Next returns the next clicks, which are none if none has come for a moment.
func (r *Reader) Next(ctx context.Context) (Page, error) {
	data, err := r.receive(ctx)
	if err != nil {
		return Page{}, fmt.Errorf("read the stream of clicks: %w", err)
	}
	batch, err := wire.DecodeClicks(data)
	if errors.Is(err, packed.ErrNewer) {
		return Page{}, ErrUpgradeNeeded
	}
	if err != nil { // nothing came, or something that the consumers complain of
		return Page{}, ctx.Err()
	}
	r.seen[batch.LogID], batch = r.seen[batch.LogID].AddBatch(batch)
	if time.Since(r.refreshed) > refreshEvery {
		if r.domains, err = origin.ReadDomains(ctx, r.feed.db); err != nil {
			return Page{}, err
		}
		r.sieve = r.feed.catalog.NewFilter(r.feed.db, r.scope)
		r.refreshed = time.Now()
	}
	picked, err := r.sieve.Match(ctx, batch)
	picked = slices.DeleteFunc(picked, func(i int) bool {
		return batch.Clicks[i].Time < r.since || batch.Clicks[i].Time >= r.until
	})
	return Page{batch, picked, r.domains}, err
}

func (r *Reader) receive(ctx context.Context) ([]byte, error) {
	if r.past == nil {
		switch msg, err := r.future.NextMsg(idleAfter); {
		case errors.Is(err, nats.ErrTimeout):
			return nil, nil
		case errors.Is(err, nats.ErrSlowConsumer):
			return nil, errors.New("clicks come faster than the client reads them")
		case err != nil:
			return nil, err
		default:
			return msg.Data, nil
		}
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	msg, err := r.past.Next(jetstream.NextContext(ctx))
	if err != nil {
		return nil, err
	}
	meta, err := msg.Metadata()
	if err == nil && (meta.Sequence.Stream >= r.last || meta.NumPending == 0) {
		r.past.Stop()
		r.past = nil
	}
	return msg.Data(), err
}
