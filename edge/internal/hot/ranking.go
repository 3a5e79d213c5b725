// Package hot decides which links form the hot set: the most visited ones, which stay in the agent's memory, are never
// evicted from the link store, and may be cached by a CDN.
package hot

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync"
	"time"
)

const (
	// halfLife is how quickly a visit's weight decays, and so how quickly the set follows the traffic.
	halfLife = 10 * time.Second
	// minVisits keeps out the links of a campaign that are each opened only once or twice: by a mail scanner and by
	// the recipient.
	minVisits = 3
	// margin is the factor by which a link must outscore a member to replace it. This hysteresis keeps equally popular
	// links from swapping back and forth.
	margin = 1.5
	// minTracked is the smallest limit on how many non-members are scored.
	minTracked = 20_000
	// pruneSample is how many scores estimate the median of the non-members.
	pruneSample = 101
	// The set's byte budget is bytesPerLink for each link that it may hold, and at least minBytes.
	bytesPerLink = 1 << 10
	minBytes     = 4 << 20
)

// A Ranking scores keys by an exponentially decaying count of their visits, and decides which belong in the set.
type Ranking struct {
	maxMembers, maxBytes int

	mu      sync.Mutex
	entries map[string]*entry
	members []*entry
	// bytes is the sum of the members' sizes.
	bytes int
	// challengers are the non-members that have at least minVisits, and were visited since the last plan.
	challengers []*entry
	// newcomers have become members since the last [Ranking.EvictExcess].
	newcomers []*entry
	// weight is what a visit adds to a score. It grows with time (forward decay), which is equivalent to shrinking
	// every score.
	weight   float64
	weightAt time.Time
}

type entry struct {
	key                 string
	score               float64
	visits              int
	member, challenging bool
	// position is the index of a member in [Ranking.members].
	position int
	// bytes is the size of a member's record.
	bytes int
	// established is true for a member that has been through [Ranking.EvictExcess].
	established bool
}

func byScore(a, b *entry) int { return cmp.Compare(a.score, b.score) }

// NewRanking returns an empty ranking for a set of the given size.
func NewRanking(maxMembers int, now time.Time) *Ranking {
	maxBytes := max(minBytes, maxMembers*bytesPerLink)
	return &Ranking{maxMembers: maxMembers, maxBytes: maxBytes, entries: map[string]*entry{}, weight: 1, weightAt: now}
}

// Capacity returns the limits on the number of links in the set, and on the sum of their sizes.
func (r *Ranking) Capacity() (links, bytes int) { return r.maxMembers, r.maxBytes }

// Count records a visit to the link with the given key.
func (r *Ranking) Count(key []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.entries[string(key)]
	if e == nil {
		if len(r.entries)-len(r.members) >= max(minTracked, 2*r.maxMembers) {
			r.pruneNonMembers()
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

// pruneNonMembers drops the non-members whose scores are at most the median.
func (r *Ranking) pruneNonMembers() {
	var sample []float64
	for _, e := range r.entries { // A map's order is random.
		if !e.member {
			sample = append(sample, e.score)
		}
		if len(sample) == pruneSample {
			break
		}
	}
	slices.Sort(sample)
	median := sample[len(sample)/2]
	maps.DeleteFunc(r.entries, func(_ string, e *entry) bool { return !e.member && e.score <= median })
}

// firstInOrder returns the first n entries in an order. n must be positive, and small enough to beat a full sort.
func firstInOrder(entries []*entry, n int, compare func(a, b *entry) int) []*entry {
	first := make([]*entry, 0, min(n, len(entries))+1)
	for _, e := range entries {
		if len(first) == n && compare(e, first[n-1]) >= 0 {
			continue
		}
		at, _ := slices.BinarySearchFunc(first, e, compare)
		first = slices.Insert(first, at, e)
		first = first[:min(n, len(first))]
	}
	return first
}

// A Promotion brings the key In into the set. If the set is full, it evicts the key Out.
type Promotion struct{ In, Out string }

// Limits bounds the promotions of one plan. Both numbers must be positive.
type Limits struct {
	Promotions int
	// Swaps is how many of the promotions may evict a member.
	Swaps int
}

// Plan returns the promotions that the visits since the last plan call for, highest score first. They take effect only
// through [Ranking.SetMember].
func (r *Ranking) Plan(now time.Time, limits Limits) []Promotion {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.decay(now)
	for _, e := range r.challengers {
		e.challenging = false
	}
	challengers := slices.DeleteFunc(r.challengers, func(e *entry) bool { return e.member })
	r.challengers = nil

	room := r.room()
	limit := min(limits.Promotions, room+limits.Swaps)
	strongest := firstInOrder(challengers, limit, func(a, b *entry) int { return byScore(b, a) })
	var weakest []*entry
	if len(strongest) > room {
		weakest = firstInOrder(r.members, len(strongest)-room, byScore)
	}
	var promotions []Promotion
	for _, e := range strongest {
		switch {
		case room > 0:
			room--
			promotions = append(promotions, Promotion{In: e.key})
		case len(weakest) > 0 && e.score > margin*weakest[0].score:
			promotions = append(promotions, Promotion{In: e.key, Out: weakest[0].key})
			weakest = weakest[1:]
		}
	}
	return promotions
}

// room returns how many more members fit, if they are of the present members' average size.
func (r *Ranking) room() int {
	room := r.maxMembers - len(r.members)
	if r.bytes == 0 {
		return room
	}
	return min(room, max(0, r.maxBytes-r.bytes)*len(r.members)/r.bytes)
}

// decay advances the weight to the given time, and rescales all scores when the weight has grown large.
func (r *Ranking) decay(now time.Time) {
	const maxDoublings = 64 // This is far below the point at which a float64 overflows.
	r.weight *= math.Exp2(min(maxDoublings, float64(now.Sub(r.weightAt))/float64(halfLife)))
	r.weightAt = now
	if r.weight >= math.Exp2(maxDoublings) {
		for _, e := range r.entries {
			e.score /= r.weight
		}
		r.weight = 1
	}
}

// SetMember makes a key a member, or notes the new size of its record.
func (r *Ranking) SetMember(key string, bytes int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.entries[key]
	if e == nil { // A link from the store or from the origin's top links starts with enough visits to be a member.
		e = &entry{key: key, score: minVisits * r.weight, visits: minVisits}
		r.entries[key] = e
	}
	if !e.member {
		e.member = true
		e.position = len(r.members)
		r.members = append(r.members, e)
		r.newcomers = append(r.newcomers, e)
	}
	r.bytes += bytes - e.bytes
	e.bytes = bytes
}

// RemoveMember takes a key out of the set, if it is a member.
func (r *Ranking) RemoveMember(key string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e := r.entries[key]; e != nil && e.member {
		r.demote(e)
	}
}

func (r *Ranking) demote(e *entry) {
	last := r.members[len(r.members)-1]
	last.position = e.position
	r.members[e.position] = last
	r.members = r.members[:len(r.members)-1]
	r.bytes -= e.bytes
	e.member = false
	e.established = false
	e.bytes = 0
}

// EvictExcess removes the weakest members until the rest fit, and returns their keys.
// A newcomer stays only if it outscores an established member by the margin.
func (r *Ranking) EvictExcess() (evicted []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.overflows() {
		members := slices.Clone(r.members)
		slices.SortFunc(members, func(a, b *entry) int { return cmp.Compare(a.effectiveScore(), b.effectiveScore()) })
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

func (r *Ranking) overflows() bool { return len(r.members) > r.maxMembers || r.bytes > r.maxBytes }

// effectiveScore returns a member's score, with the margin added if the member is established.
func (e *entry) effectiveScore() float64 {
	if e.established {
		return margin * e.score
	}
	return e.score
}
