package link

import (
	"iter"
	"math"
	"slices"
	"strconv"
)

// A ModerationState is the restriction that the abuse desk has put on a link. If several apply, the greatest wins.
type ModerationState int8

// The moderation states. The database stores their numbers, in the column "hold".
const (
	ModerationNone ModerationState = iota
	// ModerationWarn shows a warning page before the destination.
	ModerationWarn
	// ModerationReview keeps a link closed until it is approved.
	ModerationReview
	ModerationBlock
)

var moderationNames = []string{"none", "warn", "review", "block"}

// String returns the state's name, or its number if the state comes from a later release.
func (h ModerationState) String() string {
	if h > ModerationBlock {
		return strconv.Itoa(int(h))
	}
	return moderationNames[h]
}

// MarshalText implements [encoding.TextMarshaler].
func (h ModerationState) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler]. It reads unknown text as a state from a later release, greater
// than [ModerationBlock], so that one such link does not make a whole batch of changes unreadable.
func (h *ModerationState) UnmarshalText(text []byte) error {
	if i := slices.Index(moderationNames, string(text)); i >= 0 {
		*h = ModerationState(i)
		return nil
	}
	*h = math.MaxInt8
	number, err := strconv.ParseUint(string(text), 10, 7)
	if err == nil && ModerationState(number) > ModerationBlock {
		*h = ModerationState(number)
	}
	return nil
}

// An Owner identifies the workspace and the creator of a link.
type Owner struct {
	Workspace int64 `json:"w,omitempty"`
	// Creator is the id of a user, or of an API key that has no user. APIKey is set only if a user's key was used.
	Creator int64 `json:"m,omitempty"`
	APIKey  int64 `json:"k,omitempty"`
}

// A Ban selects the links that a takedown blocks, by destination or by owner. Exactly one of its fields is set.
type Ban struct {
	Pattern Pattern `json:"p,omitempty"`
	Owner
}

// MatchingBans yields every possible ban that would block the link.
func (r Record) MatchingBans() iter.Seq[Ban] {
	return func(yield func(Ban) bool) {
		for _, o := range [...]Owner{{Workspace: r.Workspace}, {Creator: r.Creator}, {APIKey: r.APIKey}} {
			if o != (Owner{}) && !yield(Ban{Owner: o}) {
				return
			}
		}
		for _, destination := range r.Destinations() {
			for p := range PatternsOf(destination) {
				if !yield(Ban{Pattern: p}) {
					return
				}
			}
		}
	}
}

// Bans lists the takedowns that have not yet been written to all of their links. Edges enforce the list
// in the meantime, so a single change blocks any number of links.
type Bans []Ban

// Match reports whether any of the bans blocks the link.
func (bans Bans) Match(r Record) bool {
	if len(bans) > 0 && r.Exists() {
		for ban := range r.MatchingBans() {
			if slices.Contains(bans, ban) {
				return true
			}
		}
	}
	return false
}

// Apply returns the record as it will be once the bans have been written to their links.
func (bans Bans) Apply(r Record) Record {
	if bans.Match(r) {
		r.Moderation = ModerationBlock
	}
	return r
}
