package serve

import (
	"net/http"
	"strconv"
	"time"

	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/visitor"
)

// warmSeconds is how long proxy_cache holds an answer. nginx counts whole seconds
// and includes the last, which makes ten at most.
const warmSeconds = 9

// link answers for the link that was found.
func (x *exchange) link() int {
	if x.posted = x.r.Method == http.MethodPost &&
		x.rec.AcceptsForms(); !x.reads() && !x.posted &&
		!x.rec.PreservesMethod() {
		return x.wrongMethod(x.rec.AcceptsForms())
	}
	a := x.rec.Answer(x.now)
	if !a.PerVisitor {
		return x.give(x.share(a))
	}

	v := x.visitor()
	for a = x.rec.AnswerFor(&v, x.now, ""); a.Gate != ""; a = x.rec.AnswerFor(&v, x.now, a.Gate) {
		if status := x.stopAt(a.Gate); status != 0 {
			return status
		}
	}
	if a.ConsumesClick {
		// Without the operator's list, a bot might pass for a person.
		if x.Resolver.Settings() == nil {
			return x.unavailable()
		}
		granted, err := x.Spender.Spend(x.rec.ID)
		if err != nil {
			return x.unavailable()
		}
		if x.rec.UsedUp = !granted; x.rec.UsedUp {
			a = x.rec.AnswerFor(&v, x.now, link.GateWarning)
			a.PerVisitor = true // the record may not say so yet
		}
	}
	return x.give(a)
}

// share lets the domain's CDN keep a hot link's answer. Purges and the CDN's log go by the short link as it
// is written, so no other spelling of the host or the path is kept. Behind nginx, only Lua sees those.
func (x *exchange) share(a link.Answer) link.Answer {
	if x.domain.CDN.TTLSeconds == 0 || x.behindNginx() || !x.reads() || !x.Hot.Has(x.rec.Key) ||
		link.HostFromHeader(x.r.Host) != x.domain.Host || x.r.URL.Path != "/"+x.rec.Code || x.r.URL.RawPath != "" {
		return a
	}
	return x.domain.CDN.AllowCaching(x.rec.Key, a, x.now)
}

func (x *exchange) visitor() visitor.Visitor {
	var bots *visitor.BotDetector
	if settings := x.Resolver.Settings(); settings != nil {
		bots = settings.Bots
	}
	return x.Visitors.read(x.r, x.whence(), bots, x.rec.Behaviour)
}

// give sends an answer, and has it logged under the link's name.
func (x *exchange) give(a link.Answer) int {
	x.logLink()
	switch {
	case a.Status == http.StatusRequestURITooLong:
		return tooLong(x.w)
	case a.Location == "":
		return x.refuse(a)
	case x.posted: // a 307 would post the password to the destination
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
	}
	return x.redirect(a.Status, a.Location)
}

// refuse sends the page of a link that leads nowhere, or that this edge is too old for.
func (x *exchange) refuse(a link.Answer) int {
	if a.Status == http.StatusServiceUnavailable {
		return x.unavailable()
	}
	return closed[a.State].Send(x.w, x.r, a.Status)
}

// offerToCache lets proxy_cache hold the answer of a link that has been asked
// for before. Only a change to the link of nginx's cache key outdates an entry,
// so that must be the link that answered: the same domain, and the exact code.
func (x *exchange) offerToCache(a link.Answer) {
	if !a.Replayable() || x.tier != resolve.Memory || x.r.Method != http.MethodGet || !x.CanCache() ||
		x.r.Header.Get("X-Edgelink-Domain")+x.r.URL.Path != x.rec.Key.String() {
		return
	}
	last := x.now.Add(warmSeconds * time.Second).Unix()
	if !a.Until.IsZero() {
		last = min(last, a.Until.Unix()-2)
	}
	if last > x.now.Unix() {
		x.w.Header().Set("X-Accel-Expires", "@"+strconv.FormatInt(last, 10))
	}
}

// preview shows where the link would lead, which is no click.
func (x *exchange) preview() int {
	a := x.rec.Answer(x.now)
	shown := previewPlain
	switch {
	case a.PerVisitor && x.rec.Moderation == link.ModerationWarn:
		return x.warn().Send(x.w, x.r, http.StatusOK)
	case a.PerVisitor && x.rec.IsProtected():
		shown = previewNone
	case a.PerVisitor:
		v := x.visitor()
		if a = x.rec.AnswerFor(&v, x.now, link.GateInApp); a.Location == "" {
			return tooLong(x.w)
		}
		if len(x.rec.Behaviour.Rules)+len(x.rec.Behaviour.Split) > 0 {
			shown = previewYours
		}
	case a.Location == "":
		return x.refuse(a)
	}
	shown.Address = a.Location
	shown.ContinueURL = x.shortURL()
	shown.ReportURL = x.reportURL()
	return shown.Send(x.w, x.r, http.StatusOK)
}

// shortURL returns the link's own address, with the query that the visitor brought.
func (x *exchange) shortURL() string { return x.domain.ShortURLWithQuery(x.rec.Code, x.r.URL.RawQuery) }
