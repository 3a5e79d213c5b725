// Package link defines what a short link is: its record, the canonical forms
// of its code, domain and destination, and the answer that a visitor gets.
// Nothing here does I/O.
package link

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"
)

// A Key identifies a link by its domain's id and its code. Codes are compared byte for byte.
type Key struct {
	Domain int64  `json:"d"`
	Code   string `json:"c"`
}

// String returns the domain's id followed by the link's path, as in "1/promo".
// The Bloom filter, Redis, nginx and the access log all use this form.
func (k Key) String() string { return strconv.FormatInt(k.Domain, 10) + "/" + k.Code }

// ParseKey is the inverse of [Key.String].
func ParseKey(s string) (Key, bool) {
	domain, code, _ := strings.Cut(s, "/")
	id, err := strconv.ParseInt(domain, 10, 64)
	return Key{Domain: id, Code: code}, err == nil && code != ""
}

// A Record is what an edge knows about a key: the link that has the key, or that no link has it.
type Record struct {
	Key
	// Seq is a sequence number of the change log at which the record was correct.
	Seq int64 `json:"s"`
	// ID is zero when no link has the key.
	ID  int64  `json:"i,omitempty"`
	URL string `json:"u,omitempty"`
	// ExpiresAt is in Unix milliseconds, and zero for never.
	ExpiresAt  int64           `json:"e,omitempty"`
	Disabled   bool            `json:"x,omitempty"`
	UsedUp     bool            `json:"o,omitempty"`
	Moderation ModerationState `json:"h,omitempty"`
	Owner
	// Behaviour is nil for a plain link. Copies of a record share the pointer.
	// Add every new restriction to Behaviour: an older edge notices an unknown field there, and ignores one in Record.
	Behaviour *StrictBehaviour `json:"b,omitempty"`
}

// LogName returns the link's name in the access log: its id and its key, as in "42:1/promo".
func (r Record) LogName() string { return strconv.FormatInt(r.ID, 10) + ":" + r.Key.String() }

// ParseLogName is the inverse of [Record.LogName].
func ParseLogName(name string) (id int64, key Key, ok bool) {
	number, rest, _ := strings.Cut(name, ":")
	id, err := strconv.ParseInt(number, 10, 64)
	key, ok = ParseKey(rest)
	return id, key, ok && err == nil
}

// Size returns the approximate number of bytes of text in the record.
func (r Record) Size() int {
	n := len(r.Code) + len(r.URL)
	if r.Behaviour != nil {
		text, _ := json.Marshal(r.Behaviour) // Plain data always encodes.
		n += len(text)
	}
	return n
}

// State says whether a link redirects and, if not, why.
type State string

// The states of a link. If several apply, the one listed last wins.
const (
	Active    State = "active"
	UsedUp    State = "used_up"
	Scheduled State = "scheduled"
	Expired   State = "expired"
	InReview  State = "in_review"
	Disabled  State = "disabled"
	Blocked   State = "blocked"
	Deleted   State = "deleted"
)

// Exists reports whether a link has the record's key.
func (r Record) Exists() bool { return r.ID != 0 }

// State returns the link's state at the given time.
func (r Record) State(now time.Time) State {
	switch {
	case !r.Exists():
		return Deleted
	case r.Moderation == ModerationBlock:
		return Blocked
	case r.Disabled:
		return Disabled
	case r.Moderation == ModerationReview:
		return InReview
	case r.ExpiresAt != 0 && now.UnixMilli() >= r.ExpiresAt:
		return Expired
	case now.Before(r.behaviour().StartsAt):
		return Scheduled
	case r.UsedUp:
		return UsedUp
	default:
		return Active
	}
}

// Destinations returns all the URLs that the link may lead to, without UTM fields.
func (r Record) Destinations() []string { return r.behaviour().Destinations(r.URL) }

// behaviour returns the link's behaviour, which is empty for a plain link. It never returns nil.
func (r Record) behaviour() *Behaviour {
	if r.Behaviour == nil {
		return &plainBehaviour
	}
	return &r.Behaviour.Behaviour
}
