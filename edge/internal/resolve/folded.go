package resolve

import (
	"slices"
	"strconv"

	"github.com/maypok86/otter/v2"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
)

// On a domain that ignores case, a folded look-up says which code answers, and an ordinary look-up then finds its
// record. So a record is cached only under its own key, where changes find it.

const (
	// foldedKeys is how many results of folded look-ups are cached.
	foldedKeys = 50_000
	// maxFoldedPreload is how many folded keys of a domain are preloaded in one round.
	maxFoldedPreload = 16 * maxBatch
)

// fetchFolded returns a code of the only link that has the folded key, or "". It caches the result if that is safe.
func (r *Resolver) fetchFolded(v *view, domain link.Domain, folded link.Key) (string, error) {
	// The flight's name includes the oldest acceptable head, so that no miss joins a fetch from before a change.
	minSeq := max(v.startSeq, domain.IgnoreCaseSeq, v.foldChanged.of(folded))
	flight := "folded " + folded.String() + " " + strconv.FormatInt(minSeq, 10)
	shared, err, _ := v.flights.Do(flight, func() (any, error) {
		read, err := r.readFolded(v, folded, minSeq)
		if err != nil {
			return "", err
		}
		return read.Codes[folded.Code], v.cacheFolded(read, folded)
	})
	code, _ := shared.(string)
	return code, err
}

// readFolded asks the replica, if there is one. It falls back to the primary if the replica fails or is before minSeq.
func (r *Resolver) readFolded(v *view, folded link.Key, minSeq int64) (origin.FoldedCodes, error) {
	if r.replica != nil && v.readsSecondaries() && r.Current() {
		read, err := r.replica.foldedBatcher.Do(folded.Domain, folded)
		if err == nil && read.Head.Epoch == v.epoch && read.Head.Seq >= max(minSeq, v.foldChanged.of(folded)) {
			return read, nil
		}
		r.counts.fallbacks.Add(1)
	}
	return r.db.foldedBatcher.Do(folded.Domain, folded)
}

// cacheFolded caches the results for some folded keys, except those that a change has outdated. It excludes a race with
// [view.invalidateFolded] in the same way as [view.cacheRecord].
func (v *view) cacheFolded(read origin.FoldedCodes, keys ...link.Key) error {
	if read.Head.Epoch != v.epoch {
		return errOtherEpoch
	}
	if !v.history.observe(read.Head) {
		return nil
	}
	for _, key := range keys {
		v.folded.ComputeIfAbsent(key, func() (string, bool) {
			return read.Codes[key.Code], read.Head.Seq < v.foldChanged.of(key)
		})
	}
	return nil
}

// invalidateFolded forgets which code answers for a changed link's folded key. It does so on every domain, so that
// nothing outdated remains when a domain begins to ignore case again.
func (v *view) invalidateFolded(r link.Record) {
	folded := r.Folded()
	v.foldChanged.raise(folded, r.Seq)
	v.folded.Compute(folded, func(string, bool) (string, otter.ComputeOp) { return "", otter.InvalidateOp })
}

// preloadFolded looks up the folded keys of the pinned links, so that they answer in any case during an outage.
func (r *Resolver) preloadFolded() {
	v := r.view.Load()
	ignoresCase := map[int64]bool{}
	for _, d := range *v.domains.Load() {
		if d.IgnoresCase() {
			ignoresCase[d.ID] = true
		}
	}
	if len(ignoresCase) == 0 {
		return
	}
	missing := map[int64][]link.Key{}
	for _, key := range v.pinned.keysWhere(func(rec link.Record) bool { return ignoresCase[rec.Domain] }) {
		folded := key.Folded()
		if _, cached := v.folded.GetIfPresent(folded); !cached && len(missing[key.Domain]) < maxFoldedPreload {
			missing[key.Domain] = append(missing[key.Domain], folded)
		}
	}
	for domain, keys := range missing {
		for batch := range slices.Chunk(keys, maxBatch) {
			read, err := r.db.readFoldedCodes(domain, batch)
			if err == nil {
				err = v.cacheFolded(read, batch...)
			}
			if err != nil { // The circuit breaker logs failures.
				return
			}
		}
	}
}
