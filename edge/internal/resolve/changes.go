package resolve

import (
	"github.com/bits-and-blooms/bloom/v3"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/visitor"
	"github.com/edgelink/edgelink/internal/wire"
)

// Reset forgets everything, and goes on from the given point of the log.
func (r *Resolver) Reset(epoch string, seq int64, domains link.Domains, bans link.Bans) {
	r.view.Swap(newView(epoch, seq, domains, bans, r.cfg.MemoryBytes)).close()
}

// Apply takes the changes that follow the last one applied.
func (r *Resolver) Apply(changes []wire.Change) {
	v := r.view.Load()
	for _, c := range changes {
		switch c.Kind {
		case wire.LinkAdded, wire.LinkChanged:
			v.learn(*c.Link, c.Kind == wire.LinkAdded)
		case wire.DomainsChanged:
			v.domains.Store(&c.Domains)
		case wire.BansChanged:
			v.bans.Store(&c.Bans)
		case wire.SettingsChanged:
			r.SetSettings(*c.Settings)
		case wire.Deferred:
		}
		v.applied.Store(c.Seq)
	}
}

// Settings is the operator's settings, ready for use.
type Settings struct {
	wire.Settings
	Bots *visitor.Bots
}

// SetSettings takes the operator's settings.
func (r *Resolver) SetSettings(s wire.Settings) {
	r.view.Load().settings.Store(&Settings{s, visitor.NewBots(s.Bots)})
}

// Settings returns nil after a reset, until they have been set.
func (r *Resolver) Settings() *Settings { return r.view.Load().settings.Load() }

// A Mark is how far a resolver had come at one moment.
type Mark struct {
	Epoch string
	Seq   int64
	view  *view
}

// Mark returns how far the resolver has come.
func (r *Resolver) Mark() Mark {
	v := r.view.Load()
	return Mark{Epoch: v.epoch, Seq: v.applied.Load(), view: v}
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
