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
	// Pinned is the records of the hot set. Each is no older than the position.
	Pinned []link.Record
	// Lost is a position that the edge has seen and the database has lost, if there is one.
	Lost wire.Position
}

// Reset forgets everything, and continues from the given state.
func (r *Resolver) Reset(state State) {
	r.view.Swap(newView(state, r.cfg.MemoryBytes)).close()
}

// Apply takes the batch that follows the last one applied. It returns the keys
// of the pinned links that the batch has changed. A deleted link is unpinned.
// If the batch is of another history, Apply changes nothing and returns a [*ForkError].
func (r *Resolver) Apply(batch wire.Batch) (repinned []link.Key, _ error) {
	v := r.view.Load()
	err := v.history.advance(batch, func() {
		// The changes take effect in order, so a ban ends only after its links are blocked.
		for _, c := range batch.Changes {
			switch c.Kind {
			case wire.LinkAdded:
				v.learn(*c.Link, true)
			case wire.LinkChanged:
				v.learn(*c.Link, false)
				if v.pinned.update(*c.Link) {
					repinned = append(repinned, c.Link.Key)
				}
			case wire.DomainsChanged:
				v.domains.Store(&c.Domains)
			case wire.BansChanged:
				v.bans.Store(&c.Bans)
			case wire.SettingsChanged:
				r.SetSettings(*c.Settings)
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

// SetSettings takes the operator's settings.
func (r *Resolver) SetSettings(s wire.Settings) {
	r.view.Load().settings.Store(&Settings{s, visitor.NewBotDetector(s.Bots)})
}

// Settings returns nil after a reset, until they have been set.
func (r *Resolver) Settings() *Settings { return r.view.Load().settings.Load() }

// A Mark is how far a resolver had come at one moment.
type Mark struct {
	wire.Position
	view *view
}

// Mark returns how far the resolver has come.
func (r *Resolver) Mark() Mark {
	v := r.view.Load()
	return Mark{Position: v.history.position(), view: v}
}

// Continues reports whether there has been no reset since the mark.
func (r *Resolver) Continues(m Mark) bool { return r.view.Load() == m.view }

// Unchanged reports that a link that was looked up after the mark has not been
// changed since. It may say false of one that has not.
func (r *Resolver) Unchanged(key link.Key, since Mark) bool {
	return r.Continues(since) && since.view.changed.of(key) <= since.Seq
}

// SetFilter installs a filter that holds every key up to the last change
// applied. It must not run beside [Resolver.Apply].
func (r *Resolver) SetFilter(bits *bloom.BloomFilter) { r.view.Load().filter.replace(bits) }

// RaiseFloors takes changes from before the mark, in any order.
func (m Mark) RaiseFloors(changes []wire.Change) {
	for _, c := range changes {
		if c.Kind == wire.LinkChanged {
			m.view.changed.raise(c.Link.Key, c.Seq)
		}
	}
}

// TrustCopies says that floors have been raised for every change after the
// horizon. Until then, no value from Redis or a replica can be judged, and none is read.
func (m Mark) TrustCopies(horizon int64) { m.view.horizon.Store(horizon) }
