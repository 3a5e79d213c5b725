// Package traffic tells a flood from a crowd. A link that goes viral is opened from many
// networks in ordinary browsers; a flood comes from few, or from programs. Nothing here
// does I/O.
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
	// The busiest fewNetworks bring fewShare of a flood, or programs bring oddShare.
	fewNetworks, fewShare, oddShare = 3, 0.8, 0.6
	// With crowdAgents user agents, few networks may be carriers' gateways.
	crowdAgents = 100
	// Clicks that are older than late are history. A minute's are kept for idle after the last.
	late, idle = 15 * time.Minute, 90 * time.Second
	// maxNetworks bounds a minute's. With more than that, they are many.
	maxNetworks = 2000
	// Past maxMinutes, those that are far from any rate are forgotten.
	maxMinutes = 500_000
)

// An Anomaly is a minute of one link's traffic that is not normal.
type Anomaly struct {
	Link   int64
	Reason string
	// Crowd is true if it may yet be people, behind a few gateways.
	Crowd bool
}

type minuteOf struct{ link, minute int64 }

type minute struct {
	visits  int
	touched int64
	// sample is nil for the first few visits, which is all that most links get.
	*sample
}

type sample struct {
	size, odd int
	// busiest is the greatest count among the networks.
	busiest  int
	networks map[visitor.Network]int
	agents   map[uint64]struct{}
	reported bool
}

// A Detector is not safe for concurrent use.
type Detector struct {
	minutes map[minuteOf]minute
	swept   time.Time
	seed    maphash.Seed
}

// NewDetector returns one that has seen nothing.
func NewDetector() *Detector {
	return &Detector{minutes: map[minuteOf]minute{}, seed: maphash.MakeSeed()}
}

// Add takes clicks in any order, and returns the links that they show to be abnormal, once
// for a minute. Only a minute with at least rate visits is judged.
func (d *Detector) Add(b *wire.ClickBatch, rate int, now time.Time) (found []Anomaly) {
	d.sweep(now)
	busy := map[minuteOf]struct{}{}
	oldest := now.Add(-late).UnixMilli()
	for i := range b.Clicks {
		c := &b.Clicks[i]
		bot := b.Value(c, wire.Bot)
		if c.Time < oldest || visitor.IsExpectedBot(bot) {
			continue
		}
		at := minuteOf{b.Links[c.Link].ID, c.Time / time.Minute.Milliseconds()}
		m := d.minutes[at]
		if m.visits, m.touched = m.visits+1, now.Unix(); m.sample == nil && m.visits > rate/10 {
			m.sample = &sample{networks: map[visitor.Network]int{}, agents: map[uint64]struct{}{}}
		}
		d.minutes[at] = m
		if m.sample == nil || m.reported {
			continue
		}
		m.size++
		if bot != "" || c.Dimensions[wire.Browser]|c.Dimensions[wire.App]|c.Dimensions[wire.OS] == 0 {
			m.odd++
		}
		if n := m.networks[c.Network]; n > 0 || len(m.networks) < maxNetworks {
			m.networks[c.Network], m.busiest = n+1, max(m.busiest, n+1)
		}
		if len(m.agents) < crowdAgents {
			m.agents[maphash.String(d.seed, b.Value(c, wire.UserAgent))] = struct{}{}
		}
		if m.visits >= rate &&
			(m.share(m.odd) >= oddShare || m.share(fewNetworks*m.busiest) >= fewShare) { // which spares a crowd the sorting
			busy[at] = struct{}{}
		}
	}
	for at := range busy {
		m := d.minutes[at]
		if a, abnormal := m.judge(); abnormal {
			a.Link = at.link
			m.reported = true
			found = append(found, a)
		}
	}
	return found
}

func (s *sample) share(n int) float64 { return float64(n) / float64(s.size) }

func (m minute) judge() (Anomaly, bool) {
	if m.share(m.odd) >= oddShare {
		return Anomaly{
			Reason: problem.Textf(
				"%d visits in a minute, %.0f%% of them by programs or unknown user agents",
				m.visits,
				100*m.share(m.odd),
			),
		}, true
	}
	counts := slices.Sorted(maps.Values(m.networks))
	top := 0
	busiest := counts[max(0, len(counts)-fewNetworks):]
	for _, n := range busiest {
		top += n
	}
	return Anomaly{
		Reason: problem.Textf(
			"%d visits in a minute, %.0f%% of them from no more than %d networks",
			m.visits,
			100*m.share(top),
			fewNetworks,
		),
		Crowd: len(m.agents) >= crowdAgents,
	}, m.share(top) >= fewShare
}

func (d *Detector) sweep(now time.Time) {
	if full := len(d.minutes) > maxMinutes; full || now.Sub(d.swept) > idle/4 {
		d.swept = now
		maps.DeleteFunc(d.minutes, func(_ minuteOf, m minute) bool {
			return m.touched < now.Add(-idle).Unix() || full && m.sample == nil
		})
	}
}
