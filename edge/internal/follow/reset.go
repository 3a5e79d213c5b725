package follow

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	// rereadChunk is how many links of the hot set one query reads.
	rereadChunk = 500
	// rereadTimeout is long, because a reset cannot succeed without those links, which may be large.
	rereadTimeout = 10 * time.Second
)

// reset discards the edge's state, and continues from the head. If a position was lost, heartbeats carry it until
// a control plane has begun a new epoch.
func (f *Follower) reset(ctx context.Context, head origin.Head, lost wire.Position) (err error) {
	query, cancel := f.cfg.RoundTrip.WithTimeout(ctx, queryTimeout)
	defer cancel()
	// While a dump is being loaded, the edge goes on serving what it holds.
	if err := f.cfg.Origin.CheckComplete(query); err != nil {
		return err
	}
	// Domains, bans and links may be read at a later position than the head. Replaying the changes in between
	// leads to the same state.
	state := resolve.State{Position: head.Position, Lost: lost, PrefixRulesSeq: head.Seq}
	state.Domains, err = f.cfg.Origin.ReadDomains(query)
	if err != nil {
		return err
	}
	if len(state.Domains) == 0 {
		return errors.New("the control plane has not set up a domain yet")
	}
	state.Bans, err = f.cfg.Origin.ReadBans(query)
	if err != nil {
		return err
	}
	hot := hotLinks{cfg: f.cfg, epoch: head.Epoch, records: map[link.Key]link.Record{}}
	// Without its hot links the edge could not outlive an outage, so it keeps its old state until it has them.
	if err := hot.rereadMembers(ctx); err != nil {
		return err
	}
	if f.cfg.Resolver.Mark().Epoch != "" {
		f.cfg.Log.Warn("the change log does not continue from this edge's position, discarding the edge's state")
	}
	if err := hot.addTopLinks(ctx); err != nil {
		f.cfg.Log.Warn("starting with an incomplete hot set", "error", err)
	}
	state.Pinned = slices.Collect(maps.Values(hot.records))

	f.cfg.Writer.Reset(ctx, state)
	for _, readAt := range hot.heads {
		f.cfg.Resolver.Mark().Observe(readAt)
	}
	f.requestHeartbeat()
	return nil
}

// hotLinks collects the records of the hot set for a reset.
type hotLinks struct {
	cfg     Config
	epoch   string
	records map[link.Key]link.Record
	// heads is the positions at which the records were read.
	heads []wire.Position
}

// rereadMembers reads the links that are in the hot set, so that they stay in it.
func (h *hotLinks) rereadMembers(ctx context.Context) error {
	byDomain := map[int64][]link.Key{}
	for _, rec := range h.cfg.Resolver.AllPinned() {
		byDomain[rec.Domain] = append(byDomain[rec.Domain], rec.Key)
	}
	for _, keys := range byDomain {
		for chunk := range slices.Chunk(keys, rereadChunk) {
			if err := h.reread(ctx, chunk); err != nil {
				return err
			}
		}
	}
	return nil
}

// addTopLinks fills the set up with the origin's most visited links.
func (h *hotLinks) addTopLinks(ctx context.Context) error {
	ctx, cancel := h.cfg.RoundTrip.WithTimeout(ctx, queryTimeout)
	defer cancel()
	maxLinks, maxBytes := h.cfg.Ranking.Capacity()
	top, head, err := h.cfg.Origin.ReadTopLinks(ctx, h.epoch, maxLinks, maxBytes)
	h.heads = append(h.heads, head)
	for _, rec := range top {
		if len(h.records) < maxLinks {
			h.records[rec.Key] = rec
		}
	}
	return err
}

func (h *hotLinks) reread(ctx context.Context, keys []link.Key) error {
	ctx, cancel := h.cfg.RoundTrip.WithTimeout(ctx, rereadTimeout)
	defer cancel()
	links, err := h.cfg.Origin.ReadLinks(ctx, keys)
	if err != nil {
		return err
	}
	if links.Head.Epoch != h.epoch {
		return errors.New("a new epoch has begun during the reset")
	}
	h.heads = append(h.heads, links.Head)
	for _, key := range keys {
		if rec := links.Record(key); rec.Exists() {
			h.records[key] = rec
		}
	}
	return nil
}
