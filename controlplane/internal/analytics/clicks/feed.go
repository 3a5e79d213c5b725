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
	// maxPendingBytes is how many bytes of new clicks may wait for each reader.
	maxPendingBytes = 16 << 20
	// idleAfter is how long [Reader.Next] waits for new clicks.
	idleAfter = 250 * time.Millisecond
	// refreshEvery is how often a reader drops the tags and domains that it has cached.
	refreshEvery = 2 * time.Second
	// maxClockSkew is how far an edge's clock may be ahead of NATS's.
	maxClockSkew = time.Minute
)

// readerLimits bounds the number of concurrent readers.
var readerLimits = slots.Limits{Caller: 32, Workspace: 48, Total: 64}

// A Feed opens readers of the single clicks that the stream holds.
type Feed struct {
	stream  *Stream
	owners  *OwnerCache
	db      *db.DB
	readers *slots.Pool
}

// NewFeed returns a feed.
func NewFeed(stream *Stream, owners *OwnerCache, d *db.DB) *Feed {
	return &Feed{stream: stream, owners: owners, db: d, readers: slots.New(readerLimits)}
}

// A ReadRequest says which clicks to read.
type ReadRequest struct {
	Subject
	// Since leaves out the clicks before that time. Until, if set, leaves out the clicks from that time on.
	Since, Until time.Time
	// Past asks for the clicks that the stream holds, and Future for the clicks that are yet to arrive.
	Past, Future bool
}

// A Reader returns each click once, in the order in which edges shipped them.
type Reader struct {
	feed         *Feed
	actor        accounts.Actor
	scope        Selection
	since, until int64
	// seen has the ranges that have been returned, by the id of their log.
	seen map[string]wire.Ranges

	// past has the messages up to lastPastSeq, and the redacted copies after it. past and future are each nil if they
	// have no more messages.
	past        jetstream.MessagesContext
	lastPastSeq uint64
	future      *nats.Subscription

	filter    *Filter
	domains   link.Domains
	refreshed time.Time
}

// Open returns a reader, which its caller must close.
func (f *Feed) Open(ctx context.Context, actor accounts.Actor, req ReadRequest) (*Reader, error) {
	scope, err := req.Resolve(ctx, f.db, actor)
	if err != nil {
		return nil, err
	}
	if !f.readers.TryAcquire(actor, 1) {
		return nil, problem.New(http.StatusTooManyRequests, "too_many_readers",
			"too many clients are reading clicks; the limit is %v", readerLimits)
	}
	r := &Reader{feed: f, actor: actor, scope: scope, since: req.Since.UnixMilli(), seen: map[string]wire.Ranges{}}
	r.until = cmp.Or(sqlscan.Millis(req.Until), math.MaxInt64)
	if err := r.connect(ctx, req); err != nil {
		r.Close()
		f.stream.log.Warn("a reader of single clicks could not connect to NATS", "error", err)
		return nil, problem.New(http.StatusServiceUnavailable, "unavailable",
			"NATS, which holds the single clicks, did not answer")
	}
	return r, nil
}

// connect subscribes to the future before it looks at the past, so that no click falls between the two.
func (r *Reader) connect(ctx context.Context, req ReadRequest) (err error) {
	if req.Future {
		r.future, err = r.feed.stream.js.Conn().SubscribeSync(wire.ClicksSubject)
		if err != nil {
			return err
		}
		if err := r.future.SetPendingLimits(-1, maxPendingBytes); err != nil {
			return err
		}
	}
	stream, err := r.feed.stream.ensure(ctx)
	if err != nil || !req.Past {
		return err
	}
	cfg := jetstream.OrderedConsumerConfig{MaxResetAttempts: 3}
	if start := req.Since.Add(-maxClockSkew); start.After(stream.CachedInfo().State.FirstTime) {
		cfg.DeliverPolicy = jetstream.DeliverByStartTimePolicy
		cfg.OptStartTime = &start
	}
	consumer, err := stream.OrderedConsumer(ctx, cfg)
	if err != nil || consumer.CachedInfo().NumPending == 0 {
		return err
	}
	r.lastPastSeq = stream.CachedInfo().State.LastSeq
	r.past, err = consumer.Messages(jetstream.PullMaxMessages(8))
	return err
}

// Close ends the subscriptions, and frees the reader's slot.
func (r *Reader) Close() {
	if r.past != nil {
		r.past.Stop()
	}
	if r.future != nil {
		_ = r.future.Unsubscribe() // This fails only on a closed connection.
	}
	r.feed.readers.Release(r.actor, 1)
}

// More reports whether [Reader.Next] may return more clicks.
func (r *Reader) More() bool { return r.past != nil || r.future != nil }

// A Page is the matching clicks of one batch. A click is converted to a [Click] only on request.
type Page struct {
	batch   *wire.ClickBatch
	matches []int
	domains link.Domains
}

// Len returns the number of clicks.
func (p Page) Len() int { return len(p.matches) }

// At returns a click in the form in which users get it.
func (p Page) At(i int) Click { return newClick(p.batch, p.Raw(i), p.domains) }

// Raw returns a click as it was shipped.
func (p Page) Raw(i int) *wire.Click { return &p.batch.Clicks[p.matches[i]] }

// Next returns the next clicks. The page is empty if no click has arrived for a moment.
func (r *Reader) Next(ctx context.Context) (Page, error) {
	data, err := r.receive(ctx)
	if err != nil {
		return Page{}, fmt.Errorf("read the stream of clicks: %w", err)
	}
	batch, err := wire.DecodeClicks(data)
	if errors.Is(err, packed.ErrNewer) {
		return Page{}, ErrUpgradeNeeded
	}
	if err != nil { // Either nothing has arrived, or a damaged batch, which the consumers quarantine.
		return Page{}, ctx.Err()
	}
	r.seen[batch.LogID], batch = r.seen[batch.LogID].AddBatch(batch)
	if time.Since(r.refreshed) > refreshEvery {
		r.domains, err = origin.ReadDomains(ctx, r.feed.db)
		if err != nil {
			return Page{}, err
		}
		r.filter = r.feed.owners.NewFilter(r.feed.db, r.scope)
		r.refreshed = time.Now()
	}
	redacted, err := r.feed.owners.Redact(ctx, r.feed.db, Delivery{ClickBatch: batch})
	if err != nil {
		return Page{}, err
	}
	batch = redacted[0].ClickBatch
	matches, err := r.filter.Match(ctx, batch)
	matches = slices.DeleteFunc(matches, func(i int) bool {
		return batch.Clicks[i].Time < r.since || batch.Clicks[i].Time >= r.until
	})
	return Page{batch: batch, matches: matches, domains: r.domains}, err
}

// receive returns the next encoded batch, or nil if none has arrived for a moment or a message was skipped.
func (r *Reader) receive(ctx context.Context) ([]byte, error) {
	if r.past == nil {
		msg, err := r.future.NextMsg(idleAfter)
		switch {
		case errors.Is(err, nats.ErrTimeout):
			return nil, nil
		case errors.Is(err, nats.ErrSlowConsumer):
			return nil, errors.New("clicks come faster than the client reads them")
		case err != nil:
			return nil, err
		case msg.Header.Get(replacesHeader) != "": // The clicks of a redacted copy are not new.
			return nil, nil
		default:
			return msg.Data, nil
		}
	}
	msg, meta, err := nextStored(ctx, r.past)
	if err != nil {
		return nil, err
	}
	// The past is read to the stream's end, because an erasure may have moved an unread batch there.
	if meta.NumPending == 0 {
		r.past.Stop()
		r.past = nil
	}
	if meta.Sequence.Stream > r.lastPastSeq && msg.Headers().Get(replacesHeader) == "" {
		return nil, nil
	}
	return msg.Data(), nil
}

// nextStored returns the next message of a consumer that is known to have one pending.
func nextStored(ctx context.Context, from jetstream.MessagesContext) (jetstream.Msg, *jetstream.MsgMetadata, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	msg, err := from.Next(jetstream.NextContext(ctx))
	if err != nil {
		return nil, nil, err
	}
	meta, err := msg.Metadata()
	return msg, meta, err
}
