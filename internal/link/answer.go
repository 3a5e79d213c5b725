package link

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/twmb/murmur3"

	"github.com/edgelink/edgelink/internal/visitor"
)

// permanentMaxAge is how long browsers keep a 301 or a 308. Nothing can take one back
// from them, so this is also how long a takedown may take to reach them.
const permanentMaxAge = 90 * time.Second

// A Gate is what stands between a visitor and a link's destination.
type Gate string

// The gates.
const (
	// GateWarning comes before any other, for a link that is suspect.
	GateWarning Gate = "warning"
	// GateInApp asks the visitor to leave an app's own browser.
	GateInApp    Gate = "open_in_browser"
	GatePassword Gate = "password"
	GateMembers  Gate = "members_only"
	// GateConfirm keeps bots from a limited link. A person who was taken for one can
	// press a button.
	GateConfirm Gate = "confirm"
)

// An Answer is what a visitor of a link gets.
type Answer struct {
	State State
	// PerVisitor is true if the rest is for [Record.AnswerFor] to say.
	PerVisitor bool
	Status     int
	// Target is the destination that was chosen, and Location the same with the
	// visitor's query. Both are empty if the answer is a page.
	Target, Location string
	// MaxAge is how many seconds a browser may keep the answer.
	MaxAge int
	// CDNHeaders is set by [CDN.AllowCaching] if a CDN may keep it.
	CDNHeaders *CacheHeaders
	// Until is when the clock alone changes the answer, and zero for never.
	Until time.Time

	// Gate, if there is one, says which page the answer is.
	Gate Gate
	// ConsumesClick is true if the visitor may go on only with one of the link's clicks.
	ConsumesClick bool
	// Rule or Variant, counted from 1, is the one that chose the target.
	Rule, Variant int
}

// Answer decides what all visitors get at the given time, as far as they get the same.
func (r Record) Answer(now time.Time) Answer {
	b := r.behaviour()
	a := Answer{State: r.State(now)}
	if !r.Supported() && a.State != Disabled && a.State != Blocked {
		a.Status = http.StatusServiceUnavailable
		return a
	}
	switch a.State {
	case Deleted:
		a.Status = http.StatusNotFound
	case Disabled, Blocked:
		a.Status = http.StatusGone
	case InReview:
		a.Status = http.StatusForbidden
	case Scheduled:
		a.Status = http.StatusForbidden
		a.Until = b.StartsAt
	case Expired, UsedUp:
		a.Status = http.StatusGone
		if b.FallbackURL != "" {
			a.lead(http.StatusFound, b.UTM.AddTo(b.FallbackURL))
		}
	case Active:
		if r.ExpiresAt != 0 {
			a.Until = time.UnixMilli(r.ExpiresAt)
		}
		if a.PerVisitor = b.personal(); !a.PerVisitor {
			a.lead(cmp.Or(b.Status, http.StatusFound), b.UTM.AddTo(r.URL))
			a.letBrowsersKeep(now)
		}
	}
	if r.Moderation == ModerationWarn && a.Location != "" {
		return Answer{State: a.State, PerVisitor: true, Until: a.Until}
	}
	return a
}

func (a *Answer) lead(status int, target string) {
	a.Status = status
	a.Target = target
	a.Location = target
}

// letBrowsersKeep a permanent redirect, unless they might keep it past its end.
func (a *Answer) letBrowsersKeep(now time.Time) {
	if a.Status != http.StatusMovedPermanently && a.Status != http.StatusPermanentRedirect {
		return
	}
	if last := a.Until.Add(-permanentMaxAge); a.Until.IsZero() {
		a.MaxAge = int(permanentMaxAge.Seconds())
	} else if now.Before(last) {
		a.MaxAge = int(permanentMaxAge.Seconds())
		a.Until = last
	}
}

// noStore is the Cache-Control of all but a few answers.
const noStore = "private, no-store"

// CacheHeaders returns the headers that say who may keep the answer.
func (a Answer) CacheHeaders() CacheHeaders {
	switch {
	case a.CDNHeaders != nil:
		return *a.CDNHeaders
	case a.MaxAge > 0:
		return CacheHeaders{"private, max-age=" + strconv.Itoa(a.MaxAge)}
	}
	return CacheHeaders{noStore}
}

// Replayable reports whether a tier that cannot think, such as Lua, proxy_cache
// or a CDN, may repeat the answer to every visitor until [Answer.Until].
func (a Answer) Replayable() bool { return a.Location != "" && !a.PerVisitor }

// AnswerFor decides what one visitor gets. passed is the last gate that they
// have come through, if any.
func (r Record) AnswerFor(v *visitor.Visitor, now time.Time, passed Gate) Answer {
	b := r.behaviour()
	a := r.Answer(now)
	if !a.PerVisitor {
		return a
	}
	if r.Moderation == ModerationWarn {
		r.Moderation = ModerationNone
		if passed == "" {
			a.Gate = GateWarning
			a.Status = http.StatusOK
			return a
		}
		a = r.AnswerFor(v, now, passed)
		a.PerVisitor = true
		a.MaxAge = 0
		return a
	}
	if a.Gate = b.gate(v); a.Gate != "" && a.Gate != passed {
		a.Status = http.StatusOK
		return a
	}
	a.Gate = ""
	a.ConsumesClick = b.MaxClicks > 0
	target := r.URL
	if a.Rule = b.firstRule(v, now); a.Rule > 0 {
		target = b.Rules[a.Rule-1].URL
	} else if a.Variant = b.variant(r.ID, v); a.Variant > 0 {
		target = b.Split[a.Variant-1].URL
	}
	a.lead(cmp.Or(b.Status, http.StatusFound), b.UTM.AddTo(target))
	if b.ForwardQuery && v.Query != "" {
		query := escapeQuery(v.Query)
		if len(query) > MaxQueryBytes {
			return Answer{State: a.State, PerVisitor: true, Status: http.StatusRequestURITooLong}
		}
		a.Location = forwardQuery(a.Target, query)
	}
	return a
}

// IsProtected reports whether the link's destination is kept from whoever only asks.
func (r Record) IsProtected() bool { return r.behaviour().guarded() }

// AcceptsForms reports whether a POST to the link is from one of its own pages.
func (r Record) AcceptsForms() bool { return r.IsProtected() || r.Moderation == ModerationWarn }

// PreservesMethod reports whether the link passes on requests of any method, which is
// what 307 and 308 are for.
func (r Record) PreservesMethod() bool {
	status := r.behaviour().Status
	return (status == http.StatusTemporaryRedirect || status == http.StatusPermanentRedirect) && !r.AcceptsForms()
}

func (b *Behaviour) gate(v *visitor.Visitor) Gate {
	switch {
	case b.OpenInBrowser && v.App != "":
		return GateInApp
	case b.Password != "":
		return GatePassword
	case b.MembersOnly:
		return GateMembers
	case b.MaxClicks > 0 && v.Bot != "":
		return GateConfirm
	}
	return ""
}

func (b *Behaviour) firstRule(v *visitor.Visitor, now time.Time) int {
	for i := range b.Rules {
		if b.Rules[i].FirstUnmetCondition(v, now) == "" {
			return i + 1
		}
	}
	return 0
}

// variant hashes the visitor to a point on a line that the weights divide. So every
// edge chooses alike without a cookie, and a small change of weights moves few.
func (b *Behaviour) variant(id int64, v *visitor.Visitor) int {
	var total uint64
	for _, variant := range b.Split {
		total += uint64(variant.Weight)
	}
	if total == 0 {
		return 0
	}
	hash := murmur3.SeedStringSum64(uint64(id), visitor.Subscriber(v.Address)+v.UserAgent)
	point := int((hash >> 32) * total >> 32)
	n := 0
	for ; point >= 0; n++ {
		point -= b.Split[n].Weight
	}
	return n
}
