package ship

import (
	"context"
	"slices"
	"time"

	"github.com/edgelink/edgelink/edge/internal/spool"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/wire"
)

// stalledAfter is how long counting may stand still before a probe is sent.
const stalledAfter = 3 * time.Second

// A parcel is a file on its way to being counted.
type parcel struct {
	*spool.File
	// known is false for an earlier agent's file, until the database has said how
	// much of it is applied.
	known   bool
	applied wire.Ranges
	sent    int64
	// moved is when counting last advanced, had nothing to do, or was probed.
	moved time.Time
	// probe is the number of the probe that is under way, if any, and probed is
	// what had been sent before it.
	probe, probed int64
}

func (p *parcel) last() int64 { return p.Base + spool.Span }

// counted returns the offset up to which no click is missing from the database.
func (p *parcel) counted() int64 { return min(p.applied.FirstUncovered(p.Base), p.last()) }

func (p *parcel) advance(sent int64) {
	if p.sent <= p.counted() {
		p.moved = time.Now()
	}
	p.sent = sent
	p.Shipped.Store(max(sent, p.Shipped.Load()))
}

// hear takes the database's word. The stream keeps order, so whatever a probe has
// overtaken is lost. Without such proof nothing is sent twice: an aggregator that
// is only slow or away must not find the stream full of copies.
func (p *parcel) hear(log origin.ClickLog) {
	before := p.counted()
	p.known = true
	p.applied = log.Applied
	if p.counted() != before {
		p.moved = time.Now()
	}
	if p.probe != 0 && log.Probe >= p.probe {
		p.probe = 0
		if p.counted() < p.probed {
			p.sent = p.counted()
		}
	}
	p.advance(max(p.sent, p.counted()))
}

// gather returns the spool's files as parcels, oldest first.
func (s *Shipper) gather() (parcels []*parcel) {
	held := map[*spool.File]*parcel{}
	for _, f := range s.cfg.Spool.Files() {
		if held[f] = s.parcels[f]; held[f] == nil {
			held[f] = &parcel{File: f, sent: f.Base, known: f.Log == s.cfg.Spool.Log()}
		}
		parcels = append(parcels, held[f])
	}
	s.parcels = held
	return parcels
}

func (s *Shipper) weigh(parcels []*parcel) {
	var backlog int64
	for _, p := range parcels {
		backlog += max(0, p.End()-p.counted())
	}
	s.backlog.Store(backlog)
}

// check asks the database about the parcels, and deletes those that are counted.
func (s *Shipper) check(ctx context.Context, parcels []*parcel) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if epoch := s.cfg.Resolver.Mark().Epoch; epoch != s.keyEpoch {
		key, err := origin.ReadVisitorKey(ctx, s.cfg.DB)
		if err != nil {
			return err
		}
		s.key, s.keyEpoch = key, epoch
	}
	unknown := slices.ContainsFunc(parcels, func(p *parcel) bool { return !p.known })
	waiting := slices.ContainsFunc(parcels, func(p *parcel) bool { return p.counted() < p.sent })
	if !unknown && (!waiting || time.Since(s.checked) < checkEvery) {
		return nil
	}
	s.checked = time.Now()
	logs := map[string]origin.ClickLog{}
	for _, p := range parcels {
		log, ok := logs[p.Log]
		if !ok {
			var err error
			if log, err = origin.ReadClickLog(ctx, s.cfg.DB, p.Log); err != nil {
				return err
			}
			// A new probe must outnumber those of earlier agents too.
			logs[p.Log] = log
			s.probes = max(s.probes, log.Probe)
		}
		p.hear(log)
		if p.counted() == p.last() {
			if err := s.cfg.Spool.Remove(p.File); err != nil {
				return err
			}
		}
	}
	return nil
}

// probe follows a parcel whose counting stands still with an empty batch.
func (s *Shipper) probe(ctx context.Context, p *parcel) error {
	if p.counted() >= p.sent || time.Since(p.moved) < stalledAfter {
		return nil
	}
	p.moved = time.Now()
	if p.probe == 0 {
		s.probes++
		p.probe, p.probed = s.probes, p.sent
	}
	return s.publish(ctx, &wire.ClickBatch{LogID: p.Log, Probe: p.probe})
}
