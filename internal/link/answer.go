package link

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/twmb/murmur3"

	"github.com/edgelink/edgelink/internal/visitor"
)

// permanentMaxAge is how long browsers may cache a 301 or a 308. A browser's cache cannot be purged,
// so this is also how long a takedown may take to reach a returning visitor.
const permanentMaxAge = 90 * time.Second

// A Gate is an interstitial page that a visitor must pass to reach a link's destination.
type Gate string

// The gates.
const (
	// GateWarning warns of a suspect link. It comes before any other gate.
	GateWarning Gate = "warning"
	// GateInApp asks the visitor to leave an in-app browser.
	GateInApp    Gate = "open_in_browser"
	GatePassword Gate = "password"
	GateMembers  Gate = "members_only"
	// GateConfirm keeps bots from using up a link's click limit. A person who was mistaken for a bot
	// can press a button to continue.
	GateConfirm Gate = "confirm"
)

// An Answer is the response to a visit of a link: a redirect or a page.
type Answer struct {
	State State
	// PerVisitor is true if the answer depends on the visitor, so that only [Record.AnswerFor] can give it.
	PerVisitor bool
	Status     int
	// Target is the chosen destination. Location is Target with the visitor's forwarded query.
	// Both are empty if the answer is a gate, or the page of a link that is not active.
	Target, Location string
	// Fallback is set if Location opens an app. It is the web page for a visitor who lacks that app.
	Fallback string
	// takesIntent is true if the visitor's browser can be sent to the app by [Answer.IntentURL].
	takesIntent bool
	// Preview is true if the visitor is a chat app's bot, and gets the link's preview in place of the redirect.
	Preview bool
	// MaxAge is how many seconds a browser may cache the answer.
	MaxAge int
	// CDNHeaders is set by [CDN.AllowCaching] if a CDN may cache the answer.
	CDNHeaders *CacheHeaders
	// Until is when the answer changes without any write, as when the link expires. Zero means never.
	Until time.Time

	// Gate is the interstitial page to show, if any.
	Gate Gate
	// ConsumesClick is true if the redirect must first be counted against the link's click limit.
	ConsumesClick bool
	// Rule or Variant is the number, from 1, of the rule or the split variant that chose the target.
	Rule, Variant int
}

// Answer returns the answer that all visitors get at the given time. If it depends on the visitor,
// PerVisitor is set, and the caller must use [Record.AnswerFor].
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
			a.setRedirect(http.StatusFound, b.UTM.AddTo(b.FallbackURL))
		}
	case Active:
		if r.ExpiresAt != 0 {
			a.Until = time.UnixMilli(r.ExpiresAt)
		}
		a.PerVisitor = b.variesByVisitor()
		if !a.PerVisitor {
			a.setRedirect(cmp.Or(b.Status, http.StatusFound), b.UTM.AddTo(r.URL))
			a.allowBrowserCaching(now)
		}
	}
	if r.Moderation == ModerationWarn && a.Location != "" {
		return Answer{State: a.State, PerVisitor: true, Until: a.Until}
	}
	return a
}

func (a *Answer) setRedirect(status int, target string) {
	a.Status = status
	a.Target = target
	a.Location = target
}

// allowBrowserCaching lets browsers cache a permanent redirect, unless the cached copy could outlive the link's expiry.
func (a *Answer) allowBrowserCaching(now time.Time) {
	if a.Status != http.StatusMovedPermanently && a.Status != http.StatusPermanentRedirect {
		return
	}
	if !a.Until.IsZero() {
		lastCacheable := a.Until.Add(-permanentMaxAge)
		if !now.Before(lastCacheable) {
			return
		}
		a.Until = lastCacheable
	}
	a.MaxAge = int(permanentMaxAge.Seconds())
}

// noStore is the Cache-Control header of an answer that must not be cached, which is the usual case.
const noStore = "private, no-store"

// CacheHeaders returns the headers that say who may cache the answer.
func (a Answer) CacheHeaders() CacheHeaders {
	switch {
	case a.CDNHeaders != nil:
		return *a.CDNHeaders
	case a.MaxAge > 0:
		return CacheHeaders{"private, max-age=" + strconv.Itoa(a.MaxAge)}
	}
	return CacheHeaders{noStore}
}

// Replayable reports whether a tier that evaluates no rules, such as Lua, proxy_cache
// or a CDN, may repeat the answer to every visitor until [Answer.Until].
func (a Answer) Replayable() bool { return a.Location != "" && !a.PerVisitor }

// AnswerFor returns the answer for one visitor. passed is the last gate that the visitor has passed, if any.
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
	_, hasPreview := r.PublicPreview(now)
	// The gate for in-app browsers must not stop a preview bot, whose user agent may name its app.
	a.Preview = hasPreview && passed == "" && visitor.IsPreviewBot(v.UserAgent)
	if gate := b.requiredGate(v); gate != "" && gate != passed && !a.Preview {
		a.Gate = gate
		a.Status = http.StatusOK
		return a
	}
	a.ConsumesClick = b.MaxClicks > 0
	return r.withDestination(a, v, now)
}

// withDestination completes the answer for a visitor who has passed all gates.
func (r Record) withDestination(a Answer, v *visitor.Visitor, now time.Time) Answer {
	b := r.behaviour()
	query := ""
	if b.ForwardQuery {
		query = escapeQuery(v.Query)
	}
	if len(query) > MaxQueryBytes {
		return Answer{State: a.State, PerVisitor: true, Status: http.StatusRequestURITooLong}
	}
	target := r.URL
	fallback := ""
	a.Rule = b.firstMatchingRule(v, now)
	if a.Rule > 0 {
		target = b.Rules[a.Rule-1].URL
		fallback = b.Rules[a.Rule-1].FallbackURL
	} else {
		a.Variant = b.chooseVariant(r.ID, v)
	}
	if a.Variant > 0 {
		target = b.Split[a.Variant-1].URL
	}
	// A bot has no app.
	if fallback != "" && (v.Bot != "" || a.Preview) {
		target = fallback
		fallback = ""
	}
	a.setRedirect(cmp.Or(b.Status, http.StatusFound), b.UTM.AddTo(target))
	a.Location = withQuery(a.Target, query)
	if fallback != "" {
		a.setAppFallback(withQuery(b.UTM.AddTo(fallback), query), v)
	}
	if a.Preview {
		a.Status = http.StatusOK
	}
	return a
}

func withQuery(destination, query string) string {
	if query == "" {
		return destination
	}
	return forwardQuery(destination, query)
}

// IsProtected reports whether a password, a membership or a click limit restricts who may see the destination.
func (r Record) IsProtected() bool { return r.behaviour().isProtected() }

// AcceptsForms reports whether the link has a gate with a form, so that a POST to the link submits that form.
func (r Record) AcceptsForms() bool { return r.IsProtected() || r.Moderation == ModerationWarn }

// PreservesMethod reports whether the link redirects requests of any method, as 307 and 308 are meant to.
func (r Record) PreservesMethod() bool {
	status := r.behaviour().Status
	return (status == http.StatusTemporaryRedirect || status == http.StatusPermanentRedirect) && !r.AcceptsForms()
}

// requiredGate returns the gate that the visitor must pass, or "".
func (b *Behaviour) requiredGate(v *visitor.Visitor) Gate {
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

// firstMatchingRule returns the number, from 1, of the first rule that the visitor matches, or 0.
func (b *Behaviour) firstMatchingRule(v *visitor.Visitor, now time.Time) int {
	for i := range b.Rules {
		if b.Rules[i].FirstUnmetCondition(v, now) == "" {
			return i + 1
		}
	}
	return 0
}

// chooseVariant returns the number, from 1, of the visitor's split variant, or 0 if the link has no split.
//
// The visitor is hashed to a point in a range that the weights divide. Every edge therefore chooses the same
// variant without a cookie, and a small change of the weights moves few visitors.
func (b *Behaviour) chooseVariant(id int64, v *visitor.Visitor) int {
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
