package resolve

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edgelink/edgelink/internal/link"
)

const (
	// seats is the most look-ups in one trip.
	seats = 256
	// A look-up waits this long for its trip to leave. Past maxWaiting of them, the next is refused at once.
	maxWait    = time.Second
	maxWaiting = 2048
	// linger is how long a trip waits for company if another is ahead of it.
	linger = 10 * time.Millisecond
)

var errBusy = errors.New("too many look-ups are waiting")

// A shuttle lets the look-ups that wait for a backend share a round trip, which costs both ends
// more than any key in it. One that comes alone leaves at once, and none joins a trip that has left.
// Only those with the same route, such as a domain, go together.
type shuttle[Route comparable, Result any] struct {
	drive func(Route, []link.Key) (Result, error)
	turns chan struct{}

	mu       sync.Mutex
	boarding map[Route]*trip[Result]

	waiting, refused atomic.Int64
}

type trip[Result any] struct {
	keys []link.Key
	// The result and the error are set before back is closed.
	result Result
	err    error
	back   chan struct{}
}

func newShuttle[Route comparable, Result any](
	atOnce int,
	drive func(Route, []link.Key) (Result, error),
) *shuttle[Route, Result] {
	return &shuttle[Route, Result]{
		drive:    drive,
		turns:    make(chan struct{}, atOnce),
		boarding: map[Route]*trip[Result]{},
	}
}

// ride returns the result of a trip that has the key. The first to board drives.
func (s *shuttle[Route, Result]) ride(route Route, key link.Key) (result Result, _ error) {
	defer s.waiting.Add(-1)
	if s.waiting.Add(1) > maxWaiting {
		s.refused.Add(1)
		return result, errBusy
	}
	t, first := s.board(route, key)
	if first {
		s.lead(route, t)
	}
	<-t.back
	return t.result, t.err
}

func (s *shuttle[Route, Result]) board(route Route, key link.Key) (t *trip[Result], first bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t = s.boarding[route]; t == nil || len(t.keys) == seats {
		t = &trip[Result]{back: make(chan struct{})}
		s.boarding[route] = t
	}
	t.keys = append(t.keys, key)
	return t, len(t.keys) == 1
}

func (s *shuttle[Route, Result]) lead(route Route, t *trip[Result]) {
	defer close(t.back)
	select {
	case s.turns <- struct{}{}:
		defer func() { <-s.turns }()
		if len(s.turns) > 1 {
			time.Sleep(linger)
		}
		runtime.Gosched() // lets the requests that have already come in board
		s.closeDoors(route, t)
		t.result, t.err = s.drive(route, t.keys)
	case <-time.After(maxWait):
		s.closeDoors(route, t)
		s.refused.Add(int64(len(t.keys)))
		t.err = errBusy
	}
}

func (s *shuttle[Route, Result]) closeDoors(route Route, t *trip[Result]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.boarding[route] == t {
		delete(s.boarding, route)
	}
}
