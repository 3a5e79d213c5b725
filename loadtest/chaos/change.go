package main

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/internal/testbed"
	"github.com/edgelink/edgelink/loadtest/history"
)

// maxAliases keeps a link well below the limit, and makes its aliases come and go.
const maxAliases = 3

// A linkEdit is one write to an existing link.
type linkEdit struct {
	method, path string
	in           testbed.Fields
	// attached are the short links that the write gives to the link.
	attached []string
}

// shortLinks returns all the link's addresses.
func (l *ownLink) shortLinks() []string { return append([]string{l.shortLink}, l.aliases...) }

func (l *ownLink) answer() string {
	switch {
	case l.deleted:
		return history.Missing
	case l.disabled:
		return history.Gone
	}
	return l.target
}

// change makes a random edit of a link. If the link is deleted, change restores it or reuses its custom code.
func (w *writer) change(ctx context.Context, l *ownLink) {
	if l.undecided || w.lost.overlaps(l.written) {
		return
	}
	restores := !w.isEarlierCommit && w.rng.IntN(2) == 0
	if l.deleted && !restores {
		w.reuseCode(ctx, l)
		return
	}
	l.removedAlias = ""
	e := w.chooseEdit(l)
	out, span := w.call(ctx, e.method, fmt.Sprint("/links/", l.id, e.path), e.in)
	l.undecided = out.Receipt.Seq == 0
	l.written = span

	write := history.Write{Span: span, Answer: history.Missing, Seq: out.Receipt.Seq, Link: l.id}
	if l.removedAlias != "" {
		write.ShortLink = l.removedAlias
		w.recordWrite(write)
	}
	write.Answer = l.answer()
	for _, write.ShortLink = range l.shortLinks() {
		write.Attaches = slices.Contains(e.attached, write.ShortLink)
		w.recordWrite(write)
	}
}

// reuseCode gives a deleted link's code to a new link, if it is a custom code on the writer's domain.
func (w *writer) reuseCode(ctx context.Context, l *ownLink) {
	code := strings.TrimPrefix(l.shortLink, w.domain+"/")
	if strings.HasPrefix(code, customPrefix) {
		w.links = slices.DeleteFunc(w.links, func(other *ownLink) bool { return other == l })
		w.create(ctx, linkOptions{code: code})
	}
}

// chooseEdit returns a random edit, and changes the link as that edit will.
func (w *writer) chooseEdit(l *ownLink) linkEdit {
	roll := w.rng.IntN(14)
	switch {
	case l.deleted:
		l.deleted = false
		return linkEdit{method: "POST", path: "/restore", attached: l.shortLinks()}
	case l.disabled:
		l.disabled = false
		return linkEdit{method: "POST", path: "/enable"}
	case roll < 3:
		l.disabled = true
		return linkEdit{method: "POST", path: "/disable"}
	case roll < 5:
		l.deleted = true
		return linkEdit{method: "DELETE"}
	case roll < 9 && !w.isEarlierCommit:
		return w.chooseAddressEdit(l)
	}
	l.target = w.newTarget()
	return linkEdit{method: "PATCH", in: testbed.Fields{"url": l.target + padding}}
}

// chooseAddressEdit removes an alias, renames the link to an alias or to a new address, or adds an alias.
func (w *writer) chooseAddressEdit(l *ownLink) linkEdit {
	roll := w.rng.IntN(4)
	if len(l.aliases) == maxAliases || len(l.aliases) > 0 && roll == 0 {
		l.removedAlias = l.aliases[0]
		l.aliases = l.aliases[1:]
		domain, code, _ := strings.Cut(l.removedAlias, "/")
		return linkEdit{method: "DELETE", path: "/aliases?" + url.Values{"domain": {domain}, "code": {code}}.Encode()}
	}
	if len(l.aliases) > 0 && roll == 1 {
		l.shortLink, l.aliases[0] = l.aliases[0], l.shortLink
		return linkEdit{method: "PATCH", in: addressFields(l.shortLink)}
	}
	fresh := domains[w.rng.IntN(len(domains))] + "/" + w.newCode()
	if roll == 2 {
		l.aliases = append(l.aliases, fresh)
		return linkEdit{method: "POST", path: "/aliases", in: addressFields(fresh), attached: []string{fresh}}
	}
	l.aliases = append(l.aliases, l.shortLink)
	l.shortLink = fresh
	return linkEdit{method: "PATCH", in: addressFields(fresh), attached: []string{fresh}}
}

func addressFields(shortLink string) testbed.Fields {
	domain, code, _ := strings.Cut(shortLink, "/")
	return testbed.Fields{"domain": domain, "code": code}
}
