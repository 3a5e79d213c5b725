package hot

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"time"
)

const (
	// halfLife is how quickly a visit fades, and so how quickly the set follows.
	halfLife = 10 * time.Second
	// minVisits keeps out the links of a campaign that are each opened once or
	// twice: a scanner and the recipient.
	minVisits = 3
	// margin is how far a link must outscore a member to take its place, so that
	// equals do not swap back and forth.
	margin = 1.5
	// minTracked is the least room for links that are not members.
	minTracked = 20_000
)

// A ranking scores keys by their recent visits, and says which belong in the set.
type ranking struct {
	mu      sync.Mutex
	size    int
	entries map[string]*entry
	members int
	// challengers have been visited since the last plan, and are not members.
	challengers []*entry
	// weight is what a visit adds. It grows with time, which comes to the same
	// as shrinking every score.
	weight  float64
	weighed time.Time
}

type entry struct {
	key                 string
	score               float64
	visits              int
	member, challenging bool
}

func byScore(a, b *entry) int { return cmp.Compare(a.score, b.score) }

func newRanking(size int, now time.Time) *ranking {
	return &ranking{size: size, entries: map[string]*entry{}, weight: 1, weighed: now}
}

func (r *ranking) count(key []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.entries[string(key)]
	if e == nil {
		if len(r.entries)-r.members >= max(minTracked, 2*r.size) {
			r.forgetWeakest()
		}
		e = &entry{key: string(key)}
		r.entries[e.key] = e
	}
	e.score += r.weight
	e.visits++
	if !e.member && !e.challenging && e.visits >= minVisits {
		e.challenging = true
		r.challengers = append(r.challengers, e)
	}
}

// forgetWeakest drops the weaker half of those that are not members.
func (r *ranking) forgetWeakest() {
	others := r.weakestFirst(false)
	for _, e := range others[:len(others)/2] {
		delete(r.entries, e.key)
	}
}

func (r *ranking) weakestFirst(members bool) []*entry {
	var found []*entry
	for _, e := range r.entries {
		if e.member == members {
			found = append(found, e)
		}
	}
	slices.SortFunc(found, byScore)
	return found
}

// A move brings a key into the set, in place of another if the set is full.
type move struct{ in, out string }

// plan returns the moves that the visits since the last plan call for, hottest
// first. They take effect through setMember.
func (r *ranking) plan(now time.Time) []move {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.age(now)
	challengers := r.challengers
	r.challengers = nil
	slices.SortFunc(challengers, byScore)

	room := r.size - r.members
	var weakest []*entry
	if len(challengers) > room {
		weakest = r.weakestFirst(true)
	}
	var moves []move
	for _, e := range slices.Backward(challengers) {
		e.challenging = false
		switch {
		case e.member:
		case room > 0:
			room--
			moves = append(moves, move{in: e.key})
		case len(weakest) > 0 && e.score > margin*weakest[0].score:
			moves = append(moves, move{in: e.key, out: weakest[0].key})
			weakest = weakest[1:]
		}
	}
	return moves
}

func (r *ranking) age(now time.Time) {
	const maxDoublings = 64 // long before a float overflows
	r.weight *= math.Exp2(min(maxDoublings, float64(now.Sub(r.weighed))/float64(halfLife)))
	r.weighed = now
	if r.weight >= math.Exp2(maxDoublings) {
		for _, e := range r.entries {
			e.score /= r.weight
		}
		r.weight = 1
	}
}

func (r *ranking) setMember(key string, member bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.entries[key]
	if e == nil { // restored from disk, or one of the top links: it has earned its place
		e = &entry{key: key, score: minVisits * r.weight, visits: minVisits}
		r.entries[key] = e
	}
	switch {
	case member && !e.member:
		r.members++
	case !member && e.member:
		r.members--
	}
	e.member = member
}
