package resolve

import (
	"errors"

	"github.com/edgelink/edgelink/internal/link"
)

var errNotCurrent = errors.New("the link has changed, and the edge is not current")

// A Match is the link that answers for a path. If there is none, the record does not exist.
type Match struct {
	Record link.Record
	// Candidate is the code in the path that led to the link.
	Candidate link.Candidate
	// Tier answered the last look-up.
	Tier Tier
}

// Find returns the first link that answers for one of a decoded path's candidates, with the bans applied. It stops with
// an error at a code that it cannot rule out, because the link of a later code might be the wrong answer.
func (r *Resolver) Find(domain link.Domain, urlPath string) (Match, error) {
	// A cached "no such link" is only as recent as the changes that had been applied when the edge was last
	// current, so Current is read before any tier.
	s := search{resolver: r, domain: domain, current: r.Current()}
	s.view = r.view.Load()
	// A ban is lifted only after its links have been blocked, so the bans are read before the links.
	bans := *s.view.bans.Load()
	for candidate := range link.Candidates(urlPath) {
		rec, err := s.findCandidate(candidate)
		if err != nil {
			return Match{}, err
		}
		if candidate.Accepts(rec) {
			return Match{Record: bans.Apply(rec), Candidate: candidate, Tier: s.tier}, nil
		}
	}
	return Match{Tier: s.tier}, s.outage
}

// MayFindPinned reports whether a pinned link answers for one of a decoded path's candidates. It fetches nothing.
func (r *Resolver) MayFindPinned(domain link.Domain, urlPath string) bool {
	v := r.view.Load()
	for candidate := range link.Candidates(urlPath) {
		for _, code := range candidate.Spellings {
			key := link.Key{Domain: domain.ID, Code: code}
			rec, pinned := v.pinned.get(key)
			if !pinned && domain.IgnoresCase() {
				key.Code, _ = v.folded.GetIfPresent(key.Folded())
				rec, _ = v.pinned.get(key)
			}
			if candidate.Accepts(rec) {
				return true
			}
		}
	}
	return false
}

// A search holds the state of one [Resolver.Find].
//
// While the database is down, a search passes over the codes that had no link at the edge's position in the log. A
// later code's link is then the answer at that position, as any cached record is, so no receipt is broken. But such a
// search never ends in "no such link".
type search struct {
	resolver *Resolver
	view     *view
	domain   link.Domain
	current  bool

	tier Tier
	// outage is the error of a look-up that the search has passed over.
	outage error
}

// findCandidate returns the link that has one of the candidate's spellings or, failing that, has it in another case.
func (s *search) findCandidate(candidate link.Candidate) (link.Record, error) {
	for _, code := range candidate.Spellings {
		rec, err := s.findExact(link.Key{Domain: s.domain.ID, Code: code})
		if err != nil || rec.Exists() {
			return rec, err
		}
	}
	if !s.domain.IgnoresCase() {
		return link.Record{}, nil
	}
	for _, code := range candidate.Spellings {
		rec, err := s.findInAnyCase(link.Key{Domain: s.domain.ID, Code: code}.Folded())
		if err != nil || rec.Exists() {
			return rec, err
		}
	}
	return link.Record{}, nil
}

func (s *search) findExact(key link.Key) (rec link.Record, err error) {
	if s.outage != nil && s.mayPassOver(key) {
		return link.Record{}, nil
	}
	rec, s.tier, err = s.resolver.lookup(s.view, key, s.current)
	if err != nil && s.mayPassOver(key) {
		s.outage = err
		return link.Record{}, nil
	}
	return rec, err
}

// mayPassOver reports whether a key had no link at the edge's position, or only the link that it has in any case.
func (s *search) mayPassOver(key link.Key) bool {
	if s.domain.IgnoresCase() {
		if code, _ := s.view.folded.GetIfPresent(key.Folded()); code != "" {
			return true
		}
	}
	return s.view.wasCurrent.Load() && s.view.filter.excludes(key.String())
}

// findInAnyCase returns the only link whose code has the folded key, if there is one.
func (s *search) findInAnyCase(folded link.Key) (rec link.Record, err error) {
	code, cached := s.view.folded.GetIfPresent(folded)
	isAbsent := cached && code == "" || s.view.wasCurrent.Load() && s.view.filter.excludesAnyCase(s.domain, folded)
	if isAbsent && (s.current || s.outage != nil) {
		return link.Record{}, nil
	}
	if code == "" {
		s.tier = Database
		code, err = s.resolver.fetchFolded(s.view, s.domain, folded)
	}
	if err != nil && isAbsent {
		s.outage = err
		return link.Record{}, nil
	}
	if err != nil || code == "" {
		return link.Record{}, err
	}
	rec, s.tier, err = s.resolver.lookup(s.view, link.Key{Domain: folded.Domain, Code: code}, s.current)
	if err == nil && !rec.Exists() && !s.current { // Another link may have had the code in some case for a long time.
		return link.Record{}, errNotCurrent
	}
	return rec, err
}
