package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/edgelink/edgelink/internal/testbed"
)

// A trackedCode is a code with every answer that it has had or is about to have.
type trackedCode struct {
	code string
	// id is empty while no link has the code. Only one writer uses id and disabled, so they need no lock.
	id       string
	disabled bool

	mu      sync.Mutex
	answers []string
	// confirmed is the index of the newest answer with a confirmed receipt.
	confirmed atomic.Int64
}

// addAnswer must be called before the write, because a reader may see the new answer before the receipt arrives.
func (s *trackedCode) addAnswer(answer string) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answers = append(s.answers, answer)
	return int64(len(s.answers) - 1)
}

func (s *trackedCode) allows(answer string, since int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(s.answers[since:], answer)
}

// A checkedTraffic runs writers, and readers that check every answer, on the same codes.
type checkedTraffic struct {
	*system
	codes             []*trackedCode
	writes, confirmed atomic.Int64
	// pause is the time between two requests of one reader or writer.
	pause time.Duration

	mu    sync.Mutex
	tiers map[string]int
}

// smallTiers makes the caches so small that, with long URLs, every tier answers for some links.
var smallTiers = []string{"--max-misses=0", "--hot-links=30", "--memory-mb=1", hotSetOnly}

func newCheckedTraffic(sys *system) *checkedTraffic {
	tr := &checkedTraffic{system: sys, pause: 5 * time.Millisecond, tiers: map[string]int{}}
	for i := range 1200 {
		tr.codes = append(tr.codes, &trackedCode{code: fmt.Sprint("c", i), answers: []string{"404"}})
	}
	return tr
}

// pick chooses a code's index. It favours the first codes, because real traffic is skewed too.
func (tr *checkedTraffic) pick(r *rand.Rand) int { return r.IntN(r.IntN(r.IntN(len(tr.codes))+1) + 1) }

// run keeps the readers and writers running until fn returns.
func (tr *checkedTraffic) run(fn func(ctx context.Context)) {
	const writers, readers = 8, 8
	ctx, stop := context.WithTimeout(tr.Context(), 5*time.Minute)
	g, ctx := errgroup.WithContext(ctx)
	defer func() {
		stop()
		require.NoError(tr, g.Wait())
		tr.Logf("%d writes, %d confirmed at once; answers by tier: %v", tr.writes.Load(), tr.confirmed.Load(), tr.tiers)
	}()
	for n := range writers + readers {
		r := rand.New(rand.NewPCG(1, uint64(n)))
		g.Go(func() (err error) {
			for ; ctx.Err() == nil && err == nil; time.Sleep(tr.pause) {
				if i := tr.pick(r); n < writers {
					err = tr.change(r, tr.codes[i-i%writers+n])
				} else {
					err = tr.check(tr.codes[i], tr.edges[r.IntN(2)])
				}
			}
			return err
		})
	}
	fn(ctx)
}

func (tr *checkedTraffic) change(r *rand.Rand, s *trackedCode) error {
	url := fmt.Sprintf("https://example.com/%d/%s", r.Uint64(), strings.Repeat("x", 4000))
	method := "PATCH"
	path := "/" + s.id
	in := fields{"url": url}
	answer := url
	switch roll := r.IntN(10); {
	case s.id == "":
		method = "POST"
		path = ""
		in["code"] = s.code
	case s.disabled:
		if _, err := tr.control.Link(tr.Context(), method, path, in); err != nil {
			return err
		}
		method = "POST"
		path += "/enable"
		in = nil
	case roll < 3:
		method = "POST"
		path += "/disable"
		in = fields{}
		answer = "410"
	case roll == 3:
		method = "DELETE"
		in = nil
		answer = "404"
	}
	version := s.addAnswer(answer)
	l, err := tr.control.Link(tr.Context(), method, path, in)
	if err != nil {
		return err
	}
	if s.id, s.disabled = l.ID, l.State == "disabled"; l.State == "deleted" {
		s.id = ""
	}
	tr.writes.Add(1)
	if l.Receipt.Status != "confirmed" {
		// Writes do not wait for a silent edge, so without this pause they would flood it.
		time.Sleep(20 * time.Millisecond)
		return nil
	}
	s.confirmed.Store(version)
	tr.confirmed.Add(1)
	return tr.check(s, tr.edges[r.IntN(2)])
}

func (tr *checkedTraffic) check(s *trackedCode, e *edge) error {
	since := s.confirmed.Load()
	r, err := e.Visit(tr.Context(), s.code)
	if err != nil {
		return err
	}
	if answer := answerOf(r); !s.allows(answer, since) {
		return fmt.Errorf("/%s on %s: the tier %q says %.50s, after version %d was confirmed", s.code, e.Name, r.Tier(),
			answer, since)
	}
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.tiers[r.Tier()]++
	return nil
}

func answerOf(r testbed.Reply) string {
	if r.Status == 302 {
		return r.Location()
	}
	return fmt.Sprint(r.Status)
}

// await returns after the given number of further confirmed writes. It fails the test at the first wrong answer.
func (tr *checkedTraffic) await(ctx context.Context, writes int64) {
	for target := tr.confirmed.Load() + writes; tr.confirmed.Load() < target; time.Sleep(10 * time.Millisecond) {
		if ctx.Err() != nil {
			tr.Errorf("the checked traffic ended early")
			tr.FailNow()
		}
	}
}

func TestEveryTierGivesTheNewAnswerOnceAWriteIsConfirmed(t *testing.T) {
	tr := newCheckedTraffic(newSystem(t, smallTiers...))
	client := tr.redis()
	tr.run(func(ctx context.Context) {
		for range 3 {
			tr.await(ctx, 1000)
			require.NoError(t, client.FlushAll(ctx).Err())
		}
		tr.await(ctx, 500)
	})
	for _, tier := range []string{"hot", "cache", "memory", "bloom", "redis", "db"} {
		assert.Greater(t, tr.tiers[tier], 20, "answers from the tier %s", tier)
	}
}
