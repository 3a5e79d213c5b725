package link

import (
	"iter"
	"math"
	"slices"
	"strconv"
)

// A ModerationState is what the abuse desk has put on a link. The greatest of several counts.
type ModerationState int8

// The holds. They are stored by number.
const (
	ModerationNone ModerationState = iota
	// ModerationWarn puts a page before the destination.
	ModerationWarn
	// ModerationReview keeps a link closed until it is approved.
	ModerationReview
	ModerationBlock
)

var moderationNames = []string{"none", "warn", "review", "block"}

// String returns the hold's name, or the number of a hold from a later release.
func (h ModerationState) String() string {
	if h > ModerationBlock {
		return strconv.Itoa(int(h))
	}
	return moderationNames[h]
}

// MarshalText implements [encoding.TextMarshaler].
func (h ModerationState) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler]. It takes any other text for a hold from a later release,
// which is greater than [ModerationBlock], so that one such link does not make a whole batch of changes unreadable.
func (h *ModerationState) UnmarshalText(text []byte) error {
	*h = math.MaxInt8
	if i := slices.Index(moderationNames, string(text)); i >= 0 {
		*h = ModerationState(i)
	} else if number, err := strconv.ParseUint(string(text), 10, 7); err == nil && ModerationState(number) > ModerationBlock {
		*h = ModerationState(number)
	}
	return nil
}

// An Owner is whose a link is.
type Owner struct {
	Workspace int64 `json:"w,omitempty"`
	// Creator is a user or else a key. APIKey is set only for a user's key.
	Creator int64 `json:"m,omitempty"`
	APIKey  int64 `json:"k,omitempty"`
}

// A Ban is the links that a takedown stops. One of its fields is set.
type Ban struct {
	Pattern Pattern `json:"p,omitempty"`
	Owner
}

// MatchingBans yields all the bans that would stop the link.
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

// Bans is the takedowns that have not yet been written to each of their links. Edges
// go by them meanwhile, so one change stops any number of links.
type Bans []Ban

// Match reports whether any of the bans stops a link.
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

// Apply returns the record as it will be when the bans have been written.
func (bans Bans) Apply(r Record) Record {
	if bans.Match(r) {
		r.Moderation = ModerationBlock
	}
	return r
}
