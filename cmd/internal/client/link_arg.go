package client

import (
	"context"
	"net/http"
	"strconv"
	"strings"

	"github.com/edgelink/edgelink/internal/problem"
)

// linkArg is the argument of a command that acts on one link.
type linkArg struct {
	Link string `arg:"" help:"A short URL, a code, or an id."`
	apiClient
}

func (c linkArg) path(ctx context.Context) (string, error) {
	id, err := c.linkID(ctx, c.Link)
	return apiPath("links", id), err
}

// read returns the link's path and the link.
func (c linkArg) read(ctx context.Context) (path string, l object, err error) {
	path, err = c.path(ctx)
	if err != nil {
		return "", nil, err
	}
	err = c.call(ctx, get(path, nil), &l)
	return path, l, err
}

// callOnLink is [apiClient.callAndPrint] for a request whose path is relative to the link's path.
func (c linkArg) callOnLink(ctx context.Context, r request, printText func(object)) error {
	path, err := c.path(ctx)
	if err != nil {
		return err
	}
	r.path = path + r.path
	return c.callAndPrint(ctx, r, printText)
}

// linkID returns the id of the link that a short URL, a code or an id refers to. An ambiguous reference is an error.
func (s apiClient) linkID(ctx context.Context, ref string) (string, error) {
	ref = strings.TrimSpace(ref)
	found, err := s.linksNamed(ctx, ref, "")
	switch {
	case err != nil:
		return "", err
	case len(found) == 0 && isNumber(ref):
		return ref, nil
	case len(found) == 0:
		return "", s.problemError(problem.New(http.StatusNotFound, "link_not_found", "there is no link %q", ref))
	case len(found) > 1 || isNumber(ref) && found[0].text("id") != ref:
		return "", usageErrorf("%q could mean more than one link; give the whole short URL, such as %s", ref,
			found[0].text("short_url"))
	}
	return found[0].text("id"), nil
}

// deletedLinkID is [apiClient.linkID] for a deleted link. Several of those can have had one short URL, so a number is
// always taken as an id.
func (s apiClient) deletedLinkID(ctx context.Context, ref string) (string, error) {
	ref = strings.TrimSpace(ref)
	if isNumber(ref) {
		return ref, nil
	}
	found, err := s.linksNamed(ctx, ref, "deleted")
	switch {
	case err != nil:
		return "", err
	case len(found) == 0:
		return "", s.problemError(
			problem.New(http.StatusNotFound, "link_not_found", "there is no deleted link %q", ref),
		)
	case len(found) > 1:
		return "", usageErrorf(
			`%q could mean more than one deleted link; give an id from "edgelink list --state deleted"`,
			ref,
		)
	}
	return found[0].text("id"), nil
}

// linksNamed returns the links that have a code, or else a short URL. An empty state stands for all but deleted.
func (s apiClient) linksNamed(ctx context.Context, ref, state string) ([]object, error) {
	if ref == "" {
		return nil, usageErrorf("name a link")
	}
	search := func(filter string) ([]object, error) {
		var page object
		err := s.call(ctx, get("/links", map[string]string{filter: ref, "state": state}), &page)
		return page.list("links"), err
	}
	found, err := search("code")
	host, _, hasPath := strings.Cut(ref, "/")
	looksLikeURL := hasPath && (strings.ContainsAny(host, ".:") || host == "localhost")
	if err == nil && len(found) == 0 && looksLikeURL {
		return search("short_url")
	}
	return found, err
}

func isNumber(text string) bool {
	_, err := strconv.ParseUint(text, 10, 64)
	return err == nil
}
