package cdn

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/db/dbtest"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/ratelimit"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	testDomain = 1
	// tick is long enough for a running worker to make its next attempt.
	tick = attemptEvery
)

// A fixture is a purger with one cached domain, on SQLite and a fake clock. It plays the edges and the provider, so no
// request leaves the process.
type fixture struct {
	*testing.T
	db      *db.DB
	changes *changelog.Log
	purger  *Purger

	mu                          sync.Mutex
	appliedByLive, appliedByAll int64
	// status is the provider's answer to every call, where zero means 200. A call with rejectedTag gets 400.
	status      int
	retryAfter  string
	rejectedTag string
	calls       []providerCall
}

type providerCall struct {
	at       time.Time
	tags     []string
	accepted bool
}

// withProvider runs a test on a fixture whose retry queue is running.
func withProvider(t *testing.T, provider string, ttlSeconds int, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		log := slog.New(slog.DiscardHandler)
		d := dbtest.Open(t, 4)
		changes, err := changelog.Open(ctx, d, nil, nil, log)
		require.NoError(t, err)

		f := &fixture{T: t, db: d, changes: changes}
		f.purger = New(d, f, ratelimit.New(nil), &http.Client{Transport: f}, log)
		f.addDomain(link.CDN{Provider: provider, TTLSeconds: ttlSeconds})
		var running sync.WaitGroup
		defer running.Wait()
		defer cancel()
		running.Go(func() {
			err := f.purger.retryQueue().Run(ctx)
			if ctx.Err() == nil {
				assert.Fail(t, "the retry queue has stopped", "%v", err)
			}
		})
		synctest.Wait()
		test(f)
	})
}

func (f *fixture) addDomain(settings link.CDN) {
	seq := f.commit(func(tx *changelog.Tx) { tx.AppendDomains(nil) })
	state := CacheState{Account: Account{Zone: "zone", KeyID: "key", Token: "token"}, FirstCachedSeq: seq}
	f.exec(`INSERT INTO cachings (domain_id, body) VALUES (?, ?)`, testDomain, string(plainjson.Encode(state)))
	f.exec(`INSERT INTO domains (id, scheme, host, port, is_default, provisional, workspace_id,
		code_strategy, code_length, code_alphabet, site_seq, cdn)
		VALUES (?, 'https', 'sho.rt', 0, TRUE, FALSE, 0, '', 0, '', 0, ?)`,
		testDomain, string(plainjson.Encode(settings)))
}

func (f *fixture) exec(statement string, args ...any) {
	_, err := f.db.ExecContext(f.Context(), statement, args...)
	require.NoError(f, err)
}

// Watermarks implements [EdgeProgress].
func (f *fixture) Watermarks(context.Context) (live, all int64, _ error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.appliedByLive, f.appliedByAll, nil
}

// RoundTrip answers as both Fastly and Alibaba Cloud do.
func (f *fixture) RoundTrip(r *http.Request) (*http.Response, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	tags := strings.Fields(r.Header.Get("Surrogate-Key"))
	status := cmp.Or(f.status, http.StatusOK)
	if slices.Contains(tags, f.rejectedTag) {
		status = http.StatusBadRequest
	}
	f.calls = append(f.calls, providerCall{at: time.Now(), tags: tags, accepted: status == http.StatusOK})

	reply := map[string]string{"RefreshTaskId": "1"}
	for _, tag := range tags {
		reply[tag] = "1"
	}
	w := httptest.NewRecorder()
	w.Header().Set("Retry-After", f.retryAfter)
	w.WriteHeader(status)
	_, err := w.Write(plainjson.Encode(reply))
	return w.Result(), err
}

// set changes the fake edges or the fake provider.
func (f *fixture) set(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *fixture) applyOnLiveEdges(seq int64) { f.set(func() { f.appliedByLive = seq }) }

func (f *fixture) applyOnAllEdges(seq int64) {
	f.applyOnLiveEdges(seq)
	f.set(func() { f.appliedByAll = seq })
}

func (f *fixture) callsSoFar() []providerCall {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.calls)
}

func (f *fixture) commit(write func(*changelog.Tx)) (seq int64) {
	point, err := f.changes.Commit(f.Context(), func(_ context.Context, tx *changelog.Tx) error {
		write(tx)
		return nil
	})
	require.NoError(f, err)
	// The fixture stores no links, and the log refuses a database that lacks its newest link.
	f.exec(`UPDATE change_head SET newest_link = 0`)
	return point.Seq
}

func (f *fixture) enqueue() {
	_, err := f.purger.enqueueNext(f.Context())
	require.NoError(f, err)
}

// edit commits an edit of some links, queues their purges, and returns the last change.
func (f *fixture) edit(codes ...string) (seq int64) {
	seq = f.commit(func(tx *changelog.Tx) {
		for _, code := range codes {
			tx.AppendLink(wire.LinkChanged, recordOf(code))
		}
	})
	f.enqueue()
	return seq
}

func recordOf(code string) link.Record {
	return link.Record{Key: link.Key{Domain: testDomain, Code: code}, ID: 1, URL: "https://example.com/"}
}

func tagOf(code string) string { return recordOf(code).Key.CacheTag() }

// advance moves the fake clock on, and waits until the purger is idle.
func (f *fixture) advance(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// expect checks the state of a change, the number of calls so far, and the stages of all rows in the queue.
func (f *fixture) expect(seq int64, state string, calls int, stages ...stage) {
	f.Helper()
	got, err := f.purger.State(f.Context(), f.changes.Epoch(), seq)
	require.NoError(f, err)
	assert.Equal(f, state, got, "the state")
	assert.Len(f, f.callsSoFar(), calls, "the calls")
	columns := func(s *stage) []any { return []any{(*int)(s)} }
	stored, err := sqlscan.Select(f.Context(), f.db, columns, `SELECT stage FROM purges`)
	require.NoError(f, err)
	assert.ElementsMatch(f, stages, stored, "the stages")
}
