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

// A subject is a code with all the answers that it has had or is about to have.
type subject struct {
	code string
	// id is empty while no link has the code. Only one writer uses these two.
	id       string
	disabled bool

	mu      sync.Mutex
	answers []string
	// confirmed is the index of the newest answer with a confirmed receipt.
	confirmed atomic.Int64
}

// announce comes before the write, as a reader may see that before its receipt.
func (s *subject) announce(answer string) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answers = append(s.answers, answer)
	return int64(len(s.answers) - 1)
}

func (s *subject) allows(answer string, since int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(s.answers[since:], answer)
}

// A trial is readers and writers at work on the same codes.
type trial struct {
	*world
	subjects          []*subject
	writes, confirmed atomic.Int64
	// pace is the rest between two requests of a reader or a writer.
	pace time.Duration

	mu    sync.Mutex
	tiers map[string]int
}

// Small tiers and long URLs leave links to every tier.
var smallTiers = []string{"--max-misses=0", "--hot-links=30", "--memory-mb=1"}

func newTrial(w *world) *trial {
	tr := &trial{world: w, pace: 5 * time.Millisecond, tiers: map[string]int{}}
	for i := range 1200 {
		tr.subjects = append(tr.subjects, &subject{code: fmt.Sprint("c", i), answers: []string{"404"}})
	}
	return tr
}

// pick favours the first subjects, as real traffic would.
func (tr *trial) pick(r *rand.Rand) int { return r.IntN(r.IntN(r.IntN(len(tr.subjects))+1) + 1) }

// run keeps the readers and writers going during fn.
func (tr *trial) run(fn func(ctx context.Context)) {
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
			for ; ctx.Err() == nil && err == nil; time.Sleep(tr.pace) {
				if i := tr.pick(r); n < writers {
					err = tr.change(r, tr.subjects[i-i%writers+n])
				} else {
					err = tr.check(tr.subjects[i], tr.edges[r.IntN(2)])
				}
			}
			return err
		})
	}
	fn(ctx)
}

func (tr *trial) change(r *rand.Rand, s *subject) error {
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
		path = path + "/enable"
		in = nil
	case roll < 3:
		method = "POST"
		path = path + "/disable"
		in = fields{}
		answer = "410"
	case roll == 3:
		method = "DELETE"
		in = nil
		answer = "404"
	}
	version := s.announce(answer)
	l, err := tr.control.Link(tr.Context(), method, path, in)
	if err != nil {
		return err
	}
	if s.id, s.disabled = l.ID, l.State == "disabled"; l.State == "deleted" {
		s.id = ""
	}
	tr.writes.Add(1)
	if l.Receipt.Status != "confirmed" {
		time.Sleep(20 * time.Millisecond) // a silent edge delays no write, and would be flooded
		return nil
	}
	s.confirmed.Store(version)
	tr.confirmed.Add(1)
	return tr.check(s, tr.edges[r.IntN(2)])
}

func (tr *trial) check(s *subject, e *edge) error {
	since := s.confirmed.Load()
	r, err := e.Visit(tr.Context(), s.code)
	if err != nil {
		return err
	}
	if answer := answerOf(r); !s.allows(answer, since) {
		return fmt.Errorf(
			"/%s on %s: the tier %q says %.50s, after version %d was confirmed",
			s.code,
			e.Name,
			r.Tier(),
			answer,
			since,
		)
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

// await returns after so many more confirmed writes, or the first wrong answer.
func (tr *trial) await(ctx context.Context, writes int64) {
	for target := tr.confirmed.Load() + writes; tr.confirmed.Load() < target; time.Sleep(10 * time.Millisecond) {
		if ctx.Err() != nil {
			tr.Errorf("the trial ended early")
			tr.FailNow()
		}
	}
}

func TestEveryTierGivesTheNewAnswerOnceAWriteIsConfirmed(t *testing.T) {
	tr := newTrial(newWorld(t, smallTiers...))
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
