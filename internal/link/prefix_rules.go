package link

import (
	"slices"
	"strings"
)

// PrefixRules holds the takedowns and list entries that cover only some of a host's URLs.
//
// A link that forwards paths reaches URLs that the abuse desk never saw as its destinations. Blocking the whole link
// would punish its owner for any one page of a shared host. So each forwarded path is checked against these rules.
type PrefixRules struct {
	// Takedowns has the effect of each prefix that is taken down.
	Takedowns map[Pattern]ModerationState `json:"takedowns"`
	// Listed has [ModerationBlock] for a prefix on the block list, and [ModerationNone] for one on the allow list.
	Listed map[Pattern]ModerationState `json:"listed"`
}

// Apply returns a link's record as it is for a visit with the given rest of the path and query. As with a takedown of
// a link's own destinations, one destination is enough to stop the visit.
func (p PrefixRules) Apply(r Record, rawPath, query string) Record {
	if !r.behaviour().ForwardQuery {
		query = ""
	}
	for _, destination := range r.behaviour().RedirectTargets(r.URL) {
		r.Moderation = max(r.Moderation, p.StateOf(destination, rawPath, query))
	}
	return r
}

// StateOf returns the moderation state of the URL that a destination becomes when a path and a query are forwarded to
// it. The rules that cover the destination itself do not count, because they are applied when links are written.
func (p PrefixRules) StateOf(destination, rawPath, query string) (state ModerationState) {
	if len(p.Takedowns)+len(p.Listed) == 0 {
		return ModerationNone
	}
	own := slices.Collect(PatternsOf(destination))
	destination = forwardQuery(destination, escapeQuery(query))
	lenientPath := strings.Join(segmentsOf(decodeLeniently(rawPath)), "/")
	// Without its parameters, a first segment may be empty.
	lenientPath = "/" + strings.TrimLeft(lenientPath, "/")
	for _, path := range []string{rawPath, lenientPath} {
		address, _ := AppendPath(destination, path) // Without the path, the address is the destination.
		state = max(state, p.stateOfAddress(address, own))
	}
	return state
}

// stateOfAddress returns the strongest effect among an address's takedowns and its narrowest list entry.
func (p PrefixRules) stateOfAddress(address string, ignored []Pattern) (state ModerationState) {
	hasEntry := false
	for pattern := range PatternsOf(address) {
		takedown := p.Takedowns[pattern]
		entry, listed := p.Listed[pattern]
		if takedown == ModerationNone && !listed || slices.Contains(ignored, pattern) {
			continue
		}
		state = max(state, takedown)
		if listed && !hasEntry {
			state = max(state, entry)
			hasEntry = true
		}
	}
	return state
}
