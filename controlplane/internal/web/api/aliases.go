package api

import (
	"context"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/links"
)

func (a *API) aliasRoutes(r router) {
	const path = "/links/{id}/aliases"
	linkRoute(r.post("add-alias", path, "Give a link another address").needs(accounts.WriteLinks), a.addAlias)
	linkRoute(r.delete("remove-alias", path, "Remove an alias of a link"), a.removeAlias)
}

type addAliasRequest struct {
	LinkPath
	Conditional
	Body links.Address
}

func (a *API) addAlias(ctx context.Context, actor accounts.Actor, in *addAliasRequest) (WrittenLink, error) {
	return a.writeLink(ctx, actor, in.Conditional, links.Op{ID: in.id(), AddAliases: []links.Address{in.Body}})
}

type removeAliasRequest struct {
	LinkPath
	Conditional
	Code   string `query:"code" required:"true"`
	Domain string `query:"domain" doc:"The alias's short domain. The default is the link's own."`
}

func (a *API) removeAlias(ctx context.Context, actor accounts.Actor, in *removeAliasRequest) (WrittenLink, error) {
	alias := links.Address{Domain: in.Domain, Code: in.Code}
	return a.writeLink(ctx, actor, in.Conditional, links.Op{ID: in.id(), RemoveAliases: []links.Address{alias}})
}
