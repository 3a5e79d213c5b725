package serve

import (
	"net/http"
	"strconv"
	"time"

	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/visitor"
)

// proxyCacheSeconds is how long proxy_cache holds an answer. nginx counts whole seconds and includes the last one, so
// an entry lives for at most ten seconds.
const proxyCacheSeconds = 9

// serveLink responds for the link in x.rec: it takes the visitor through the link's gates, applies the click limit,
// and sends the redirect.
func (x *exchange) serveLink() int {
	x.posted = x.r.Method == http.MethodPost && x.rec.AcceptsForms()
	if !x.isGetOrHead() && !x.posted && !x.rec.PreservesMethod() {
		return x.sendMethodNotAllowed(x.rec.AcceptsForms())
	}
	a := x.rec.Answer(x.now)
	if !a.PerVisitor {
		return x.sendAnswer(x.allowCDNCaching(a))
	}

	v := x.visitor()
	a = x.rec.AnswerFor(&v, x.now, "")
	for a.Gate != "" {
		if status := x.serveGate(a.Gate); status != gatePassed {
			return status
		}
		a = x.rec.AnswerFor(&v, x.now, a.Gate)
	}
	if a.ConsumesClick {
		// The settings hold the operator's list of bots. Without it, a bot could use up a click.
		if x.Resolver.Settings() == nil {
			return x.sendUnavailable()
		}
		granted, err := x.ClickLimits.Spend(x.rec.ID)
		if err != nil {
			return x.sendUnavailable()
		}
		x.rec.UsedUp = !granted
		if x.rec.UsedUp {
			a = x.rec.AnswerFor(&v, x.now, link.GateWarning)
			a.PerVisitor = true // The stored record may not be marked as used up yet, so no cache may hold this.
		}
	}
	return x.sendAnswer(a)
}

// allowCDNCaching adds the headers that let the domain's CDN cache a hot link's answer. Behind nginx it adds nothing:
// only Lua sees the URL as the visitor spelled it, so Lua decides.
func (x *exchange) allowCDNCaching(a link.Answer) link.Answer {
	if x.domain.CDN.TTLSeconds == 0 || x.behindNginx() || !x.isGetOrHead() {
		return a
	}
	_, isHot := x.Resolver.Pinned(x.rec.Key)
	if !isHot || !x.isCanonicalURL() {
		return a
	}
	return x.domain.CDN.AllowCaching(x.rec.Key, a, x.now)
}

// isCanonicalURL reports whether the request spells the host and the path exactly as the short link does. CDN purges
// and CDN log imports match that URL, so a CDN must not cache any other spelling.
func (x *exchange) isCanonicalURL() bool {
	return link.HostFromHeader(x.r.Host) == x.domain.Host && x.r.URL.Path == "/"+x.rec.Code && x.r.URL.RawPath == ""
}

func (x *exchange) visitor() visitor.Visitor {
	var bots *visitor.BotDetector
	if settings := x.Resolver.Settings(); settings != nil {
		bots = settings.Bots
	}
	return x.Visitors.read(x.r, x.clientRoute(), bots, x.rec.Behaviour)
}

// sendAnswer sends an answer, and has it logged under the link's name.
func (x *exchange) sendAnswer(a link.Answer) int {
	a = x.forwardPath(a)
	x.logLink()
	switch {
	case a.Status == http.StatusRequestURITooLong:
		return sendURITooLong(x.w)
	case a.Location == "":
		return x.sendInactive(a)
	case a.Preview:
		return x.sendCard(a)
	case a.Fallback != "":
		return x.sendAppLink(a)
	case x.posted: // After a 307 or 308, the browser would post the password to the destination.
		a.Status = http.StatusSeeOther
	case a.MaxAge > 0 || a.CDNHeaders != nil:
		for i, value := range a.CacheHeaders() {
			if value != "" {
				x.w.Header().Set(link.CacheHeaderNames[i], value)
			}
		}
	}
	x.visit.Target = a.Target
	if a.Target != a.Location {
		x.logTarget(a.Target)
	}
	if x.behindNginx() {
		x.offerToCache(a)
		x.offerRule(a)
	}
	return x.redirect(a.Status, a.Location)
}

// sendInactive sends the page for a link that is not active, or a 503 for a link with features that this release lacks.
func (x *exchange) sendInactive(a link.Answer) int {
	if a.Status == http.StatusServiceUnavailable {
		return x.sendUnavailable()
	}
	if a.Status == http.StatusGone {
		x.offerGonePage(a.State)
	}
	return x.sendPage(inactivePages[a.State], a.Status)
}

// offerToCache lets proxy_cache hold the answer if the record came from memory, which means that the link has been
// requested before.
func (x *exchange) offerToCache(a link.Answer) {
	if !a.Replayable() || x.tier != resolve.Memory || x.r.Method != http.MethodGet || !x.CanCache() {
		return
	}
	// An entry is invalidated only by a change to the link in its cache key. So the link that answered must be that
	// link: the same domain and the exact code, not another candidate code.
	if x.r.Header.Get("X-Edgelink-Domain")+x.r.URL.Path != x.rec.Key.String() {
		return
	}
	last := x.now.Add(proxyCacheSeconds * time.Second).Unix()
	if !a.Until.IsZero() {
		last = min(last, a.Until.Unix()-2)
	}
	if last > x.now.Unix() {
		x.w.Header().Set("X-Accel-Expires", "@"+strconv.FormatInt(last, 10))
	}
}

// servePreview serves the page at "/code+", which shows where the link leads. A preview is not a click.
func (x *exchange) servePreview() int {
	a := x.rec.Answer(x.now)
	shown := previewPage
	switch {
	case a.PerVisitor && x.rec.Moderation == link.ModerationWarn:
		return x.sendPage(x.warningPage(), http.StatusOK)
	case a.PerVisitor && x.rec.IsProtected():
		shown = protectedPreviewPage
	case a.PerVisitor:
		v := x.visitor()
		a = x.rec.AnswerFor(&v, x.now, link.GateInApp)
		if a.Location == "" {
			return sendURITooLong(x.w)
		}
		if len(x.rec.Behaviour.Rules)+len(x.rec.Behaviour.Split) > 0 {
			shown = perVisitorPreviewPage
		}
	case a.Location == "":
		return x.sendInactive(a)
	}
	shown.Address = x.forwardPath(a).Location
	shown.ContinueURL = x.shortURL()
	shown.ReportURL = x.reportURL()
	return x.sendPage(shown, http.StatusOK)
}
