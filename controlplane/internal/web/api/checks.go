package api

import (
	"context"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/links/checks"
)

func (a *API) checkRoutes(r router) {
	route(
		r.post("check-url", "/checks", "Check whether a destination URL works").
			needs(accounts.WriteLinks|accounts.Moderate),
		a.checkURL,
	)
	op := r.post("check-link", "/links/{id}/check", "Check a link's destinations, and flag it if one is broken")
	route(op.slow(), a.checkLink)
}

// CheckRequest is the request body that checks a URL.
type CheckRequest struct {
	URL string `json:"url"`
}

// CheckList has one check for each of a link's web destinations.
type CheckList struct {
	Checks []checks.Check `json:"checks" nullable:"false"`
}

type checkURLRequest struct{ Body CheckRequest }

func (a *API) checkURL(ctx context.Context, actor accounts.Actor, in *checkURLRequest) (checks.Check, error) {
	return a.Checker.URL(ctx, actor, in.Body.URL)
}

func (a *API) checkLink(ctx context.Context, actor accounts.Actor, in *LinkPath) (CheckList, error) {
	all, err := a.Checker.Link(ctx, actor, in.id())
	return CheckList{Checks: orEmpty(all)}, err
}
