// Package link defines what a short link is: its record, the canonical forms
// of its code, domain and destination, and the answer that a visitor gets.
// Nothing here does I/O.
package link

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

// A Key names a link. Codes are compared byte for byte.
type Key struct {
	Domain int64  `json:"d"`
	Code   string `json:"c"`
}

// String returns the domain's id followed by the link's path, as in "1/promo".
// The filter, Redis, nginx and the access log all spell a key this way.
func (k Key) String() string { return strconv.FormatInt(k.Domain, 10) + "/" + k.Code }

// ParseKey is the inverse of [Key.String].
func ParseKey(s string) (Key, bool) {
	domain, code, _ := strings.Cut(s, "/")
	id, err := strconv.ParseInt(domain, 10, 64)
	return Key{Domain: id, Code: code}, err == nil && code != ""
}

// A Record is what an edge knows about a key.
type Record struct {
	Key
	// Seq is a point of the change log at which the record was true.
	Seq int64 `json:"s"`
	// ID is zero when no link has the key.
	ID  int64  `json:"i,omitempty"`
	URL string `json:"u,omitempty"`
	// ExpiresAt is in Unix milliseconds, and zero for never.
	ExpiresAt int64 `json:"e,omitempty"`
	Disabled  bool  `json:"x,omitempty"`
}

// State says whether a link redirects and, if not, why.
type State string

// The states of a link.
const (
	Active   State = "active"
	Disabled State = "disabled"
	Expired  State = "expired"
	Deleted  State = "deleted"
)

// Exists reports whether a link has the record's key.
func (r Record) Exists() bool { return r.ID != 0 }

// State derives the link's state from its switch and the clock.
func (r Record) State(now time.Time) State {
	switch {
	case !r.Exists():
		return Deleted
	case r.Disabled:
		return Disabled
	case r.ExpiresAt != 0 && now.UnixMilli() >= r.ExpiresAt:
		return Expired
	default:
		return Active
	}
}

// An Answer is what a visitor of a link gets.
type Answer struct {
	State    State
	Status   int
	Location string
	// Until is when the clock alone ends the answer, and zero for never.
	Until time.Time
}

// Answer decides what a visitor gets at the given time.
func (r Record) Answer(now time.Time) Answer {
	a := Answer{State: r.State(now)}
	switch a.State {
	case Active:
		a.Status, a.Location = http.StatusFound, r.URL
		if r.ExpiresAt != 0 {
			a.Until = time.UnixMilli(r.ExpiresAt)
		}
	case Disabled, Expired:
		a.Status = http.StatusGone
	case Deleted:
		a.Status = http.StatusNotFound
	}
	return a
}

// Replayable reports whether a tier that cannot think, such as Lua or
// proxy_cache, may repeat the answer to every visitor until [Answer.Until].
func (a Answer) Replayable() bool { return a.State == Active }
