package resolve

import (
	"github.com/bits-and-blooms/bloom/v3"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/visitor"
	"github.com/edgelink/edgelink/internal/wire"
)

// A State is what an edge needs in order to serve from one position of the log.
type State struct {
	wire.Position
	Domains link.Domains
	Bans    link.Bans
	// PrefixRulesSeq is the sequence number after which the prefix rules have not changed.
	PrefixRulesSeq int64
	// Pinned is the records of the hot set. Each is no older than the position.
	Pinned []link.Record
	// Lost is a position that the edge has seen and the database has lost, if there is one.
	Lost wire.Position
}

// Reset discards all state in memory, and continues from the given one. The link store must be empty, or correct for
// the state's position. The pinned records reach it with the next [Resolver.Repin].
func (r *Resolver) Reset(state State) {
	r.view.Swap(newView(state, r.cfg.MemoryBytes)).close()
}

// Apply applies the next batch of the log, and returns the keys of the pinned links that it has changed.
// A deleted link is unpinned. If the batch belongs to another fork of the log, Apply changes nothing and returns
// a [*ForkError].
func (r *Resolver) Apply(batch wire.Batch) (repinned []link.Key, _ error) {
	v := r.view.Load()
	err := v.history.advance(batch, func() {
		// The changes take effect in order, so a ban ends only after its links are blocked.
		for _, c := range batch.Changes {
			switch c.Kind {
			case wire.LinkAdded:
				v.applyLink(*c.Link, true)
				r.storeLink(v, *c.Link)
			case wire.LinkChanged:
				v.applyLink(*c.Link, false)
				if v.pinned.update(*c.Link) {
					repinned = append(repinned, c.Link.Key)
				}
				r.storeLink(v, *c.Link)
				r.cfg.Store.RequireCommit()
			case wire.DomainsChanged:
				r.setDomains(v, c.Domains)
			case wire.BansChanged:
				v.bans.Store(&c.Bans)
				r.StoreState()
			case wire.SettingsChanged:
				r.SetSettings(*c.Settings)
			case wire.PrefixRulesChanged:
				v.prefixRulesSeq.Store(c.Seq)
				r.StoreState()
			case wire.Deferred:
			}
		}
	})
	return repinned, err
}

// Settings is the operator's settings, ready for use.
type Settings struct {
	wire.Settings
	Bots *visitor.BotDetector
}

// SetSettings replaces the operator's settings.
func (r *Resolver) SetSettings(s wire.Settings) {
	r.view.Load().settings.Store(&Settings{s, visitor.NewBotDetector(s.Bots)})
}

// Settings returns the operator's settings. After a reset it returns nil until they are set again.
func (r *Resolver) Settings() *Settings { return r.view.Load().settings.Load() }

// A Mark is a resolver's position in the log at one moment, together with the view that it had then. The methods
// of a Mark act on that view, so they cannot affect the state that a later reset has installed.
type Mark struct {
	wire.Position
	view *view
}

// Mark returns the resolver's present position and view.
func (r *Resolver) Mark() Mark {
	v := r.view.Load()
	return Mark{Position: v.history.position(), view: v}
}

// SameView reports whether there has been no reset since the mark was taken.
func (r *Resolver) SameView(m Mark) bool { return r.view.Load() == m.view }

// Unchanged reports whether a link that was looked up after the mark has certainly not changed since.
// Keys share watermarks, so it may return false for a link that has not changed.
func (r *Resolver) Unchanged(key link.Key, since Mark) bool {
	return r.SameView(since) && since.view.changed.of(key) <= since.Seq
}

// SetFilter installs a Bloom filter that holds every key up to the last change applied. snapshotSeq is the sequence
// number of the stored snapshot that it began as. SetFilter must not run concurrently with [Resolver.Apply].
func (r *Resolver) SetFilter(bits *bloom.BloomFilter, snapshotSeq int64) {
	r.view.Load().filter.replace(bits, snapshotSeq)
}

// RaiseWatermarks records changes that the view may not have applied itself. They may come in any order.
func (m Mark) RaiseWatermarks(changes []wire.Change) {
	for _, c := range changes {
		if c.Kind == wire.LinkChanged {
			m.view.changed.raise(c.Link.Key, c.Seq)
		}
	}
}

// SetHorizon declares that the watermarks cover every change after the horizon. Until it is called, no record
// from Redis or a replica can be validated, so neither is read.
func (m Mark) SetHorizon(horizon int64) { m.view.horizon.Store(horizon) }
