package ship

import (
	"context"
	"slices"
	"time"

	"github.com/edgelink/edgelink/edge/internal/spool"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/wire"
)

// stalledAfter is how long a segment's counted offset may stay unchanged before a probe is sent.
const stalledAfter = 3 * time.Second

// A segmentState tracks how much of one spool file has been sent, and how much of it the database has counted.
type segmentState struct {
	*spool.File
	// known is false for a file left by an earlier agent, until its applied ranges have been read from the database.
	known bool
	// applied is the ranges of the log that the aggregator has committed to the database.
	applied wire.Ranges
	// sent is the log offset at which the next batch starts.
	sent int64
	// progressAt is when the stall timer last restarted: counting advanced, nothing was in flight, or a probe was sent.
	progressAt time.Time
	// probe is the number of the probe in flight, or zero if there is none.
	probe int64
	// sentAtProbe is the value that sent had when that probe was first published.
	sentAtProbe int64
}

// rangeEnd returns the end of the range of log offsets that is reserved for the file.
func (seg *segmentState) rangeEnd() int64 { return seg.Base + spool.Span }

// counted returns the offset up to which no click is missing from the database.
func (seg *segmentState) counted() int64 {
	return min(seg.applied.FirstUncovered(seg.Base), seg.rangeEnd())
}

// markSent records that the file has been sent up to the given offset.
func (seg *segmentState) markSent(sent int64) {
	if seg.sent <= seg.counted() {
		seg.progressAt = time.Now()
	}
	seg.sent = sent
	seg.Shipped.Store(max(sent, seg.Shipped.Load()))
}

// reconcile applies the log's state as read from the database, and rewinds sent if clicks were lost.
//
// The stream preserves order, so once a probe has arrived, anything sent before it and still not counted is lost.
// Without that proof nothing is sent twice, so that a slow or stopped aggregator does not cause the stream to fill
// with duplicates.
func (seg *segmentState) reconcile(log origin.ClickLog) {
	before := seg.counted()
	seg.known = true
	seg.applied = log.Applied
	if seg.counted() != before {
		seg.progressAt = time.Now()
	}
	if seg.probe != 0 && log.Probe >= seg.probe {
		seg.probe = 0
		if seg.counted() < seg.sentAtProbe {
			seg.sent = seg.counted()
		}
	}
	seg.markSent(max(seg.sent, seg.counted()))
}

// listSegments returns the state of each spool file, oldest first. It tracks new files and forgets deleted ones.
func (s *Shipper) listSegments() (segments []*segmentState) {
	byFile := map[*spool.File]*segmentState{}
	for _, f := range s.cfg.Spool.Files() {
		seg := s.segments[f]
		if seg == nil {
			seg = &segmentState{File: f, sent: f.Base, known: f.Log == s.cfg.Spool.Log()}
		}
		byFile[f] = seg
		segments = append(segments, seg)
	}
	s.segments = byFile
	return segments
}

// updateBacklog records how many bytes of the log are not counted yet.
func (s *Shipper) updateBacklog(segments []*segmentState) {
	var backlog int64
	for _, seg := range segments {
		backlog += max(0, seg.End()-seg.counted())
	}
	s.backlog.Store(backlog)
}

// checkCounted reads from the database how much of each segment is counted, and deletes the fully counted files.
func (s *Shipper) checkCounted(ctx context.Context, segments []*segmentState) error {
	ctx, cancel := s.cfg.RoundTrip.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := s.refreshVisitorKey(ctx); err != nil {
		return err
	}
	unknown := slices.ContainsFunc(segments, func(seg *segmentState) bool { return !seg.known })
	waiting := slices.ContainsFunc(segments, func(seg *segmentState) bool { return seg.counted() < seg.sent })
	if !unknown && (!waiting || time.Since(s.checkedAt) < checkEvery) {
		return nil
	}
	s.checkedAt = time.Now()
	logs := map[string]origin.ClickLog{}
	for _, seg := range segments {
		log, ok := logs[seg.Log]
		if !ok {
			var err error
			log, err = s.cfg.Origin.ReadClickLog(ctx, seg.Log)
			if err != nil {
				return err
			}
			logs[seg.Log] = log
			// A new probe's number must also be higher than any that an earlier agent sent.
			s.lastProbe = max(s.lastProbe, log.Probe)
		}
		seg.reconcile(log)
		if seg.counted() == seg.rangeEnd() {
			if err := s.cfg.Spool.Remove(seg.File); err != nil {
				return err
			}
		}
	}
	return nil
}

// refreshVisitorKey reads the key for hashing visitors, at first and whenever the database's epoch changes.
func (s *Shipper) refreshVisitorKey(ctx context.Context) error {
	epoch := s.cfg.Resolver.Mark().Epoch
	if epoch == s.keyEpoch {
		return nil
	}
	key, err := s.cfg.Origin.ReadVisitorKey(ctx)
	if err != nil {
		return err
	}
	s.visitorKey = key
	s.keyEpoch = epoch
	return nil
}

// probeIfStalled publishes a probe if counting of the segment has stalled. A probe is an empty batch with a number,
// which the aggregator records in the database.
func (s *Shipper) probeIfStalled(ctx context.Context, seg *segmentState) error {
	if seg.counted() >= seg.sent || time.Since(seg.progressAt) < stalledAfter {
		return nil
	}
	seg.progressAt = time.Now()
	if seg.probe == 0 {
		s.lastProbe++
		seg.probe = s.lastProbe
		seg.sentAtProbe = seg.sent
	}
	return s.publish(ctx, &wire.ClickBatch{LogID: seg.Log, Probe: seg.probe})
}
