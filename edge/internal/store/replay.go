package store

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/edgelink/edgelink/internal/link"
)

// A replayKind tells Lua what to do with a visit. lua/edgelink/redirect.lua has the same numbers.
type replayKind uint8

const (
	// viaCache leaves the visit to proxy_cache and the agent.
	viaCache replayKind = iota
	// viaAgent leaves the visit to the agent, because no cache may keep the answer.
	viaAgent
	// plainRedirect is a 302 to the target.
	plainRedirect
	// customRedirect has a status and cache headers in its metadata: the status, then "+" if a CDN may cache the
	// response, and then the values of [link.CacheHeaders], joined by "|".
	customRedirect
	// gonePage is a 410 with a page that Lua remembers from the agent. The metadata is the link's state.
	gonePage
	// choiceByUserAgent is a [link.UserAgentChoice]. The metadata is the status and then the digest of the conditions.
	// The target has all of the choice's targets, each followed by a line break.
	choiceByUserAgent
)

// A replay is the answer that Go has prepared for Lua.
type replay struct {
	kind             replayKind
	metadata, target string
	// until is when the replay stops being right. Zero means never.
	until time.Time
}

// prepareReplay returns what Lua should do with a link's visits from now on.
func prepareReplay(rec link.Record, cdn link.CDN, now time.Time) replay {
	a := cdn.AllowCaching(rec.Key, rec.Answer(now), now)
	r := replay{kind: viaCache, until: a.Until}
	switch {
	case a.Replayable():
		r.kind, r.metadata = redirectMetadata(a)
		r.target = a.Location
	case a.Status == http.StatusGone:
		r.kind = gonePage
		r.metadata = string(a.State)
	case a.PerVisitor:
		r.kind = viaAgent
		if choice, ok := rec.UserAgentChoice(now); ok {
			r.kind = choiceByUserAgent
			r.metadata = strconv.Itoa(choice.Status) + choice.Conditions
			r.target = strings.Join(choice.Targets, "\n") + "\n"
		}
	}
	return r
}

func redirectMetadata(a link.Answer) (replayKind, string) {
	headers := a.CacheHeaders()
	switch {
	case a.CDNHeaders != nil:
		return customRedirect, strconv.Itoa(a.Status) + "+" + strings.Join(headers[:], "|")
	case a.Status != http.StatusFound:
		return customRedirect, strconv.Itoa(a.Status) + strings.Join(headers[:], "|")
	}
	return plainRedirect, ""
}
