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
	maxMembers, maxBytes int

	mu      sync.Mutex
	entries map[string]*entry
	members int
	// bytes is the sum of the members' sizes.
	bytes int
	// challengers have been visited since the last plan, and are not members.
	challengers []*entry
	// newcomers have become members since the last [ranking.evictExcess].
	newcomers []*entry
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
	// bytes is the size of a member's record.
	bytes int
	// established is true for a member that has been through [ranking.evictExcess].
	established bool
}

func byScore(a, b *entry) int { return cmp.Compare(a.score, b.score) }

func newRanking(maxMembers, maxBytes int, now time.Time) *ranking {
	return &ranking{maxMembers: maxMembers, maxBytes: maxBytes, entries: map[string]*entry{}, weight: 1, weighed: now}
}

func (r *ranking) count(key []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.entries[string(key)]
	if e == nil {
		if len(r.entries)-r.members >= max(minTracked, 2*r.maxMembers) {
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

	room := r.room()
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

// room returns how many more members fit, if they are of the present members' average size.
func (r *ranking) room() int {
	room := r.maxMembers - r.members
	if r.bytes == 0 {
		return room
	}
	return min(room, max(0, r.maxBytes-r.bytes)*r.members/r.bytes)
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

// setMember makes a key a member, or notes the new size of its record.
func (r *ranking) setMember(key string, bytes int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.entries[key]
	if e == nil { // A link from the disk or from the top links has earned its place.
		e = &entry{key: key, score: minVisits * r.weight, visits: minVisits}
		r.entries[key] = e
	}
	if !e.member {
		e.member = true
		r.members++
		r.newcomers = append(r.newcomers, e)
	}
	r.bytes += bytes - e.bytes
	e.bytes = bytes
}

func (r *ranking) removeMember(key string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e := r.entries[key]; e != nil && e.member {
		r.demote(e)
	}
}

func (r *ranking) demote(e *entry) {
	r.members--
	r.bytes -= e.bytes
	e.member = false
	e.established = false
	e.bytes = 0
}

// evictExcess removes the weakest members until the rest fit, and returns their keys.
// A newcomer stays only if it outscores an established member by the margin.
func (r *ranking) evictExcess() (evicted []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.overflows() {
		members := r.weakestFirst(true)
		slices.SortStableFunc(members, func(a, b *entry) int { return cmp.Compare(a.claim(), b.claim()) })
		for ; r.overflows(); members = members[1:] {
			r.demote(members[0])
			evicted = append(evicted, members[0].key)
		}
	}
	for _, e := range r.newcomers {
		e.established = e.member
	}
	r.newcomers = nil
	return evicted
}

func (r *ranking) overflows() bool { return r.members > r.maxMembers || r.bytes > r.maxBytes }

// claim is how strongly a member holds its place.
func (e *entry) claim() float64 {
	if e.established {
		return margin * e.score
	}
	return e.score
}
