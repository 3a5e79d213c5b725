package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/testbed"
	"github.com/edgelink/edgelink/loadtest/history"
)

// A writer runs one campaign after another: it creates links to one destination host, changes them, and finally takes
// the host down. No other writer changes its links.
type writer struct {
	*workload
	rng          *rand.Rand
	host, domain string
	links        []*ownLink
}

// An ownLink is a short link as its writer knows it.
type ownLink struct {
	shortLink, target string
	// aliases are the link's other short links. removedAlias is the one that its last write has removed, if any.
	aliases           []string
	removedAlias      string
	id                int64
	disabled, deleted bool
	// undecided is true if a write to the link got no response, or if the link has a click limit or an expiry. The
	// writer cannot know such a link's state, and does not change it again.
	undecided bool
	// written is the span of the link's last write.
	written history.Span
}

// linkOptions is what a new link has besides its destination.
type linkOptions struct {
	code  string
	limit int
	// startsIn and expiresIn count from the link's creation. Zero means that the link has no such time.
	startsIn, expiresIn time.Duration
}

// padding lengthens each destination, so that a few links fill an agent's cache.
var padding = "?" + strings.Repeat("x", 2000)

// step makes one random write, or starts a new campaign.
func (w *writer) step(ctx context.Context) {
	roll := w.rng.IntN(100)
	switch {
	case w.host == "":
		w.host = fmt.Sprintf("host-%d.example", w.targets.Add(1))
		w.domain = domains[w.rng.IntN(len(domains))]
	case roll < 2:
		w.takeDown(ctx)
	case roll < 5:
		w.create(ctx, linkOptions{limit: 1 + w.rng.IntN(8)})
	case roll < 7:
		w.create(ctx, w.randomTimes())
	case roll < 15:
		w.create(ctx, linkOptions{code: w.newCode()})
	case roll < 35 || len(w.links) == 0:
		w.create(ctx, linkOptions{})
	default:
		w.change(ctx, w.links[w.rng.IntN(len(w.links))])
	}
}

func (w *writer) newTarget() string { return fmt.Sprintf("https://%s/%d", w.host, w.targets.Add(1)) }

// customPrefix begins each custom code. No generated code has a hyphen.
const customPrefix = "own-"

func (w *writer) newCode() string { return fmt.Sprint(customPrefix, w.targets.Add(1)) }

// call sends a write to a random control plane. The result has no receipt if the write's outcome is unknown.
func (w *writer) call(ctx context.Context, method, path string, in testbed.Fields) (out testbed.Link, _ history.Span) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	c := w.controls[w.rng.IntN(len(w.controls))]
	var body any // A nil map would be sent as null, where no body is meant.
	if in != nil {
		body = in
	}
	start := w.now()
	err := c.Call(ctx, method, "/api/v1"+path, body, &out)
	if refusal, ok := errors.AsType[*problem.Problem](err); ok && refusal.Status != http.StatusServiceUnavailable {
		text := fmt.Sprintf("at %s, %s refused %s %s with %d: %v", w.now(), c.Name, method, path, refusal.Status, err)
		w.history.Add(history.Refusal(text))
	}
	w.recordReceipt(start, out.Receipt)
	return out, history.Span{Start: start, End: w.now()}
}

// randomTimes returns an expiry, and sometimes a start, that are late enough for the link to become hot first.
func (w *writer) randomTimes() linkOptions {
	times := linkOptions{expiresIn: time.Duration(1500+w.rng.IntN(1000)) * time.Millisecond}
	if w.rng.IntN(2) == 0 {
		times.startsIn = times.expiresIn / 2
	}
	return times
}

func (w *writer) create(ctx context.Context, options linkOptions) {
	l := &ownLink{target: w.newTarget()}
	write := history.Write{Answer: l.target, Creates: true, Generated: options.code == "", Limit: options.limit}
	in := testbed.Fields{"url": l.target + padding, "domain": w.domain, "code": options.code}
	if options.limit > 0 {
		in["max_clicks"] = options.limit
	}
	if options.startsIn > 0 {
		write.StartsAt = w.now() + options.startsIn
		in["starts_at"] = w.began.Add(write.StartsAt)
	}
	if options.expiresIn > 0 {
		write.ExpiresAt = w.now() + options.expiresIn
		in["expires_at"] = w.began.Add(write.ExpiresAt)
	}
	out, span := w.call(ctx, "POST", "/links", in)
	code := cmp.Or(options.code, out.Code)
	if code == "" {
		return
	}
	l.id, _ = strconv.ParseInt(out.ID, 10, 64)
	l.shortLink = w.domain + "/" + code
	l.undecided = l.id == 0 || options.limit > 0 || options.expiresIn > 0
	l.written = span
	w.links = append(w.links, l)

	write.Span = span
	write.ShortLink = l.shortLink
	write.Seq = out.Receipt.Seq
	write.Link = l.id
	w.recordWrite(write)
	if options.limit > 0 { // Visitors will use up the limit, so 410 is a valid answer too.
		w.recordWrite(history.Write{Span: span, ShortLink: l.shortLink, Answer: history.Gone, Link: l.id})
	}
}
