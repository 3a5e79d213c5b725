package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/testbed"
	"github.com/edgelink/edgelink/loadtest/history"
)

// A writer runs one campaign after another: it makes links to a host, changes them, and at last
// takes the host down. No other writes to its links.
type writer struct {
	*load
	dice         *rand.Rand
	host, domain string
	links        []*ownLink
}

// An ownLink is a short link as its writer knows it.
type ownLink struct {
	shortLink, target string
	id                int64
	custom            bool
	disabled, deleted bool
	// An undecided link has had a write without an answer, or has a limit, and is left alone.
	undecided bool
}

// padding makes few links fill an agent's memory.
var padding = "?" + strings.Repeat("x", 2000)

func (w *writer) step(ctx context.Context) {
	switch roll := w.dice.IntN(100); {
	case w.host == "":
		w.host, w.domain = fmt.Sprintf("host-%d.example", w.targets.Add(1)), domains[w.dice.IntN(len(domains))]
	case roll < 2:
		w.takeDown(ctx)
	case roll < 5:
		w.create(ctx, "", 1+w.dice.IntN(8))
	case roll < 15:
		w.create(ctx, fmt.Sprint("own-", w.targets.Add(1)), 0)
	case roll < 35 || len(w.links) == 0:
		w.create(ctx, "", 0)
	default:
		w.change(ctx, w.links[w.dice.IntN(len(w.links))])
	}
}

func (w *writer) newTarget() string { return fmt.Sprintf("https://%s/%d", w.host, w.targets.Add(1)) }

// call returns no receipt if it is not known whether the write was made.
func (w *writer) call(ctx context.Context, method, path string, in testbed.Fields) (out testbed.Link, _ history.Span) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	c := w.controls[w.dice.IntN(len(w.controls))]
	start := w.now()
	err := c.Call(ctx, method, "/api/v1"+path, in, &out)
	if refusal, ok := errors.AsType[*problem.Problem](err); ok && refusal.Status != http.StatusServiceUnavailable {
		w.history.Add(history.Refusal(fmt.Sprintf("at %s, %s refused %s %s with %d: %v", w.now(), c.Name, method, path, refusal.Status, err)))
	}
	w.hear(out.Receipt)
	return out, history.Span{Start: start, End: w.now()}
}

func (w *writer) create(ctx context.Context, code string, limit int) {
	l := &ownLink{target: w.newTarget(), custom: code != ""}
	in := testbed.Fields{"url": l.target + padding, "domain": w.domain, "code": code}
	if limit > 0 {
		in["max_clicks"] = limit
	}
	out, span := w.call(ctx, "POST", "/links", in)
	if code = cmp.Or(code, out.Code); code == "" {
		return
	}
	l.id, _ = strconv.ParseInt(out.ID, 10, 64)
	l.shortLink, l.undecided, w.links = w.domain+"/"+code, l.id == 0 || limit > 0, append(w.links, l)
	w.note(history.Write{Span: span, ShortLink: l.shortLink, Answer: l.target, Seq: out.Receipt.Seq, Link: l.id, Creates: true, Generated: !l.custom, Limit: limit})
	if limit > 0 { // its visitors use it up
		w.note(history.Write{Span: span, ShortLink: l.shortLink, Answer: history.Gone, Link: l.id})
	}
}

func (w *writer) change(ctx context.Context, l *ownLink) {
	method, path, in, answer := "POST", fmt.Sprint("/links/", l.id), testbed.Fields{}, l.target
	switch roll := w.dice.IntN(10); {
	case l.undecided || l.deleted && !l.custom:
		return
	case l.deleted:
		w.links = slices.DeleteFunc(w.links, func(other *ownLink) bool { return other == l })
		w.create(ctx, strings.TrimPrefix(l.shortLink, w.domain+"/"), 0)
		return
	case l.disabled:
		path, l.disabled = path+"/enable", false
	case roll < 3:
		path, answer, l.disabled = path+"/disable", history.Gone, true
	case roll < 5:
		method, answer, l.deleted = "DELETE", history.Missing, true
	default:
		l.target = w.newTarget()
		method, answer, in["url"] = "PATCH", l.target, l.target+padding
	}
	out, span := w.call(ctx, method, path, in)
	l.undecided = out.Receipt.Seq == 0
	w.note(history.Write{Span: span, ShortLink: l.shortLink, Answer: answer, Seq: out.Receipt.Seq, Link: l.id})
}

// crowd gives the host so many links that its takedown is confirmed by the ban alone, before they have their holds.
func (w *writer) crowd(ctx context.Context) {
	w.call(ctx, "POST", "/links/batch", testbed.Fields{"links": slices.Repeat([]testbed.Fields{{"url": w.newTarget()}}, 1000)})
}

func (w *writer) takeDown(ctx context.Context) {
	if w.dice.IntN(10) == 0 {
		w.crowd(ctx)
	}
	out, span := w.call(ctx, "POST", "/takedowns", testbed.Fields{"host": w.host, "reason": "spam"})
	for _, l := range w.links {
		write := history.Write{Span: span, ShortLink: l.shortLink, Answer: history.Gone, Seq: out.Receipt.Seq, Ban: out.Receipt.Seq, Link: l.id}
		if l.id == 0 || l.deleted { // it may not be there
			write.Seq = 0
		}
		if !l.deleted || l.undecided {
			w.note(write)
		}
	}
	w.host, w.links = "", nil
}
