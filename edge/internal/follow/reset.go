package follow

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

// rereadStep is how many links of the hot set one query reads.
const rereadStep = 500

// startAfresh drops all that the edge holds, and continues from the head. The edge reports
// the lost position, if there is one, until a control plane has begun a new epoch.
func (f *Follower) startAfresh(ctx context.Context, head origin.Head, lost wire.Position) (err error) {
	query, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	// While a dump is being loaded, the edge goes on serving what it holds.
	if err := origin.CheckComplete(query, f.cfg.DB); err != nil {
		return err
	}
	// Domains, bans and links may be newer than the head; the changes in between replay them.
	state := resolve.State{Position: head.Position, Lost: lost}
	if state.Domains, err = origin.ReadDomains(query, f.cfg.DB); err != nil {
		return err
	}
	if len(state.Domains) == 0 {
		return errors.New("the control plane has not set up a domain yet")
	}
	if state.Bans, err = origin.ReadBans(query, f.cfg.DB); err != nil {
		return err
	}
	if f.cfg.Resolver.Mark().Epoch != "" {
		f.cfg.Log.Warn("the change log does not go on from where this edge is; dropping all that it holds")
	}
	hot := hotLinks{db: f.cfg.DB, epoch: head.Epoch, records: map[link.Key]link.Record{}}
	if err := hot.read(query, f.cfg); err != nil {
		f.cfg.Log.Warn("starting with an incomplete hot set", "error", err)
	}
	state.Pinned = slices.Collect(maps.Values(hot.records))

	f.cfg.Hot.Reset(ctx, state)
	for _, readAt := range hot.heads {
		f.cfg.Resolver.Mark().Observe(readAt)
	}
	f.reportSoon()
	return nil
}

// hotLinks gathers the records with which the hot set starts afresh.
type hotLinks struct {
	db      sqlscan.Querier
	epoch   string
	records map[link.Key]link.Record
	// heads is the positions at which the records were read.
	heads []wire.Position
}

// read takes the links that are hot now, so that they stay hot, and fills the set up with the top links.
func (h *hotLinks) read(ctx context.Context, cfg Config) error {
	byDomain := map[int64][]link.Key{}
	for _, rec := range cfg.Resolver.AllPinned() {
		byDomain[rec.Domain] = append(byDomain[rec.Domain], rec.Key)
	}
	for _, keys := range byDomain {
		for some := range slices.Chunk(keys, rereadStep) {
			if err := h.reread(ctx, some); err != nil {
				return err
			}
		}
	}

	maxLinks, maxBytes := cfg.Hot.Capacity()
	top, head, err := origin.ReadTopLinks(ctx, h.db, h.epoch, maxLinks, maxBytes)
	h.heads = append(h.heads, head)
	for _, rec := range top {
		if len(h.records) < maxLinks {
			h.records[rec.Key] = rec
		}
	}
	return err
}

func (h *hotLinks) reread(ctx context.Context, keys []link.Key) error {
	reading, err := origin.ReadLinks(ctx, h.db, keys)
	if err != nil || reading.Head.Epoch != h.epoch {
		return err
	}
	h.heads = append(h.heads, reading.Head)
	for _, key := range keys {
		if rec := reading.Record(key); rec.Exists() {
			h.records[key] = rec
		}
	}
	return nil
}
