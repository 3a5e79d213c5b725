package api

import (
	"context"
	"net/http"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/links/checks"
)

func (a *API) checkRoutes(r router) {
	route(
		r,
		operation(http.MethodPost, "check-url", "/checks", "Open a destination, and say what comes of it"),
		a.checkURL,
	)
	route(
		r,
		patient(
			operation(
				http.MethodPost,
				"check-link",
				"/links/{id}/check",
				"Open a link's destinations, and flag it if one is broken",
			),
		),
		a.checkLink,
	)
}

// CheckWish is the body of a check.
type CheckWish struct {
	URL string `json:"url"`
}

// CheckList has a check for each destination on the web.
type CheckList struct {
	Checks []checks.Check `json:"checks" nullable:"false"`
}

func (a *API) checkURL(ctx context.Context, actor accounts.Actor, in *struct{ Body CheckWish }) (checks.Check, error) {
	return a.Checker.URL(ctx, actor, in.Body.URL)
}

func (a *API) checkLink(ctx context.Context, actor accounts.Actor, in *LinkPath) (CheckList, error) {
	all, err := a.Checker.Link(ctx, actor, in.id())
	return CheckList{orEmpty(all)}, err
}
