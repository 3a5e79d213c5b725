package link

import (
	"iter"
	"math"
	"slices"
	"strconv"
)

// A Hold is what the abuse desk has put on a link. The greatest of several counts.
type Hold int8

// The holds. They are stored by number.
const (
	Free Hold = iota
	// Warn puts a page before the destination.
	Warn
	// Review keeps a link closed until it is approved.
	Review
	Block
)

var holdNames = []string{"none", "warn", "review", "block"}

// String returns the hold's name, or the number of a hold from a later release.
func (h Hold) String() string {
	if h > Block {
		return strconv.Itoa(int(h))
	}
	return holdNames[h]
}

// MarshalText implements [encoding.TextMarshaler].
func (h Hold) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler]. It takes any other text for a hold from a later release,
// which is greater than [Block], so that one such link does not make a whole batch of changes unreadable.
func (h *Hold) UnmarshalText(text []byte) error {
	*h = math.MaxInt8
	if i := slices.Index(holdNames, string(text)); i >= 0 {
		*h = Hold(i)
	} else if number, err := strconv.ParseUint(string(text), 10, 7); err == nil && Hold(number) > Block {
		*h = Hold(number)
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

// Bans yields all the bans that would stop the link.
func (r Record) Bans() iter.Seq[Ban] {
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

// Stop reports whether any of the bans stops a link.
func (bans Bans) Stop(r Record) bool {
	if len(bans) > 0 && r.Exists() {
		for ban := range r.Bans() {
			if slices.Contains(bans, ban) {
				return true
			}
		}
	}
	return false
}

// Apply returns the record as it will be when the bans have been written.
func (bans Bans) Apply(r Record) Record {
	if bans.Stop(r) {
		r.Hold = Block
	}
	return r
}
