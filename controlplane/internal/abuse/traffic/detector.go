// Package traffic detects floods of visits to a link, and opens cases for them. A link that goes viral is opened from
// many networks in ordinary browsers, whereas a flood comes from few networks or from programs. The [Detector] does
// the arithmetic without any I/O, and the [Monitor] connects it to the click stream and the cases.
package traffic

import (
	"hash/maphash"
	"maps"
	"slices"
	"time"

	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/visitor"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	// A minute is a flood if its topNetworks busiest networks bring topNetworksShare of the visits.
	topNetworks      = 3
	topNetworksShare = 0.8
	// A minute is also a flood if programs and unknown user agents bring automatedShare of the visits.
	automatedShare = 0.6
	// With crowdAgents different user agents, a few busy networks may be the gateways of mobile carriers.
	crowdAgents = 100

	// maxClickAge is the age past which a click is ignored.
	maxClickAge = 15 * time.Minute
	// idleTimeout is how long a minute's counts are kept after its last click has arrived.
	idleTimeout = 90 * time.Second
	// maxNetworks bounds the networks that are counted in a minute. Traffic from more networks is not concentrated.
	maxNetworks = 2000
	// maxMinutes is the number of minutes past which those with too few visits for a sample are forgotten.
	maxMinutes = 500_000
)

// An Anomaly is a minute of one link's traffic that is not normal.
type Anomaly struct {
	Link   int64
	Reason string
	// MayBePeople is true if the visits could come from many people behind a few gateways.
	MayBePeople bool
}

type minuteKey struct{ link, minute int64 }

// A minute counts the visits to one link in one minute.
type minute struct {
	visits int
	// updatedAt is when the last click arrived, in Unix seconds.
	updatedAt int64
	// sample is nil for the first few visits, which is all that most links get.
	*sample
}

// A sample describes a minute's visits from the point at which there were enough to look at.
type sample struct {
	size int
	// automated counts the visits by programs and unknown user agents.
	automated int
	// busiest is the greatest count in networks.
	busiest  int
	networks map[visitor.Network]int
	agents   map[uint64]struct{}
	reported bool
}

// A Detector finds anomalies in tumbling windows of one minute. It is not safe for concurrent use.
type Detector struct {
	minutes  map[minuteKey]minute
	prunedAt time.Time
	seed     maphash.Seed
}

// NewDetector returns a detector that has seen no clicks.
func NewDetector() *Detector {
	return &Detector{minutes: map[minuteKey]minute{}, seed: maphash.MakeSeed()}
}

// Add counts clicks, which may come in any order, and returns the anomalies that they reveal. It reports each minute
// of a link at most once, and only if that minute has at least minVisits visits.
func (d *Detector) Add(b *wire.ClickBatch, minVisits int, now time.Time) (found []Anomaly) {
	d.prune(now)
	suspects := map[minuteKey]struct{}{}
	oldest := now.Add(-maxClickAge).UnixMilli()
	for i := range b.Clicks {
		c := &b.Clicks[i]
		bot := b.Value(c, wire.Bot)
		if c.Time < oldest || visitor.IsExpectedBot(bot) {
			continue
		}
		key := minuteKey{link: b.Links[c.Link].ID, minute: c.Time / time.Minute.Milliseconds()}
		m := d.minutes[key]
		m.visits++
		m.updatedAt = now.Unix()
		if m.sample == nil && m.visits > minVisits/10 {
			m.sample = &sample{networks: map[visitor.Network]int{}, agents: map[uint64]struct{}{}}
		}
		d.minutes[key] = m
		if m.sample == nil || m.reported {
			continue
		}
		m.size++
		if bot != "" || c.Dimensions[wire.Browser]|c.Dimensions[wire.App]|c.Dimensions[wire.OS] == 0 {
			m.automated++
		}
		if n := m.networks[c.Network]; n > 0 || len(m.networks) < maxNetworks {
			m.networks[c.Network] = n + 1
			m.busiest = max(m.busiest, n+1)
		}
		if len(m.agents) < crowdAgents {
			m.agents[maphash.String(d.seed, b.Value(c, wire.UserAgent))] = struct{}{}
		}
		if m.visits >= minVisits && m.mayBeFlood() {
			suspects[key] = struct{}{}
		}
	}
	for key := range suspects {
		m := d.minutes[key]
		if a, isFlood := m.anomaly(); isFlood {
			a.Link = key.link
			m.reported = true
			found = append(found, a)
		}
	}
	return found
}

func (s *sample) share(n int) float64 { return float64(n) / float64(s.size) }

// mayBeFlood is a cheap upper bound, which saves sorting the networks of ordinary traffic.
func (s *sample) mayBeFlood() bool {
	return s.share(s.automated) >= automatedShare || s.share(topNetworks*s.busiest) >= topNetworksShare
}

func (m minute) anomaly() (_ Anomaly, isFlood bool) {
	if m.share(m.automated) >= automatedShare {
		reason := problem.Textf("%d visits in a minute, %.0f%% of them by programs or unknown user agents",
			m.visits, 100*m.share(m.automated))
		return Anomaly{Reason: reason}, true
	}
	counts := slices.Sorted(maps.Values(m.networks))
	top := 0
	for _, n := range counts[max(0, len(counts)-topNetworks):] {
		top += n
	}
	reason := problem.Textf("%d visits in a minute, %.0f%% of them from no more than %d networks",
		m.visits, 100*m.share(top), topNetworks)
	return Anomaly{Reason: reason, MayBePeople: len(m.agents) >= crowdAgents}, m.share(top) >= topNetworksShare
}

// prune forgets the minutes that are idle. When there are too many, it also forgets those without a sample.
func (d *Detector) prune(now time.Time) {
	isFull := len(d.minutes) > maxMinutes
	if !isFull && now.Sub(d.prunedAt) <= idleTimeout/4 {
		return
	}
	d.prunedAt = now
	maps.DeleteFunc(d.minutes, func(_ minuteKey, m minute) bool {
		return m.updatedAt < now.Add(-idleTimeout).Unix() || isFull && m.sample == nil
	})
}
