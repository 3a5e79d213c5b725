package resolve

import (
	"errors"
	"time"

	"github.com/edgelink/edgelink/edge/internal/store"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
)

// The methods in this file write the link store. None of them may run concurrently with [Resolver.Apply].

// pinnedPerRenewal is how many pinned links [Resolver.RenewAnswers] checks.
const pinnedPerRenewal = 32

var errUncheckedPage = errors.New("the page of links was read at a position that the edge cannot check")

// storeLink gives the store a link's newest record.
func (r *Resolver) storeLink(v *view, rec link.Record) {
	v.noteForwarding(rec)
	delete(v.answerChangesAt, rec.Key)
	pinned, isHot := v.pinned.get(rec.Key)
	if !isHot {
		r.cfg.Store.Put(rec)
		return
	}
	domain, _ := v.domains.Load().ByID(rec.Domain)
	if changesAt := r.cfg.Store.PutHot(pinned, domain.CDN); !changesAt.IsZero() {
		v.answerChangesAt[rec.Key] = changesAt
	}
}

// StoreState gives the store the domains, the bans and the version of the prefix rules.
func (r *Resolver) StoreState() {
	v := r.view.Load()
	r.cfg.Store.SetState(store.State{
		Domains:        *v.domains.Load(),
		Bans:           *v.bans.Load(),
		PrefixRulesSeq: v.prefixRulesSeq.Load(),
	})
}

// setDomains replaces the domains, and renews the stored answers that depend on a CDN's settings.
func (r *Resolver) setDomains(v *view, domains link.Domains) {
	cdns := map[int64]link.CDN{}
	for _, d := range *v.domains.Swap(&domains) {
		cdns[d.ID] = d.CDN
	}
	hasNewCDN := map[int64]bool{}
	for _, d := range domains {
		hasNewCDN[d.ID] = d.CDN != cdns[d.ID]
	}
	for _, rec := range r.AllPinned() {
		if hasNewCDN[rec.Domain] {
			r.storeLink(v, rec)
		}
	}
	r.StoreState()
}

// Refill gives a store that has begun anew the state and the pinned links, and has the prefix rules saved again.
func (r *Resolver) Refill() {
	v := r.view.Load()
	v.savedPrefixRules.Store(nil)
	r.StoreState()
	for _, rec := range r.AllPinned() {
		r.storeLink(v, rec)
	}
}

// RenewAnswers stores the pinned links again whose answers have changed with time. It also checks some others at
// random, because the agent does not read their entries and so would not notice damage. Lua leaves an expired or
// damaged answer to the agent, so this is needed for speed and not for correctness.
func (r *Resolver) RenewAnswers() {
	v := r.view.Load()
	now := time.Now()
	due := v.pinned.sample(pinnedPerRenewal)
	for key, at := range v.answerChangesAt {
		if rec, pinned := v.pinned.get(key); pinned && now.After(at) {
			due = append(due, rec)
		}
	}
	for _, rec := range due {
		r.storeLink(v, rec)
	}
}

// Load gives the store the page of links that it has asked for. The page must have been read after the mark was taken.
func (r *Resolver) Load(since Mark, before int64, page origin.LinkPage) error {
	v := r.view.Load()
	switch {
	case v != since.view:
		return nil
	case page.Head.Epoch != v.epoch:
		return errOtherEpoch
	case page.Head.Seq < since.Seq || !v.history.observe(page.Head):
		return errUncheckedPage
	}
	for _, row := range page.Rows {
		v.noteForwarding(row.Record)
	}
	r.cfg.Store.Load(before, page.Rows, func(rec link.Record) bool { return rec.Seq < v.changed.of(rec.Key) })
	return nil
}
