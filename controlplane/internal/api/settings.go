package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/changes"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/visitor"
)

func (a *API) settingRoutes(r router) {
	route(r, get("list-domains", "/domains", "List the short domains"), a.listDomains)
	route(r, huma.Operation{
		OperationID: "add-domain", Method: http.MethodPost, Path: "/domains", Summary: "Add a short domain",
		DefaultStatus: http.StatusCreated,
	}, a.addDomain)
	route(r, huma.Operation{
		OperationID: "remove-domain", Method: http.MethodDelete, Path: "/domains/{domain}",
		Summary: "Remove a short domain that has no links",
	}, a.removeDomain)
	route(r, get("get-workspace", "/workspace", "Read the key's workspace"), a.getWorkspace)
	route(r, huma.Operation{OperationID: "edit-workspace", Method: http.MethodPatch, Path: "/workspace", Summary: "Set the workspace's time zone"}, a.editWorkspace)
	route(r, get("get-bots", "/bots", "Read what counts as a bot besides the known ones"), a.getBots)
	route(r, huma.Operation{
		OperationID: "set-bots", Method: http.MethodPut, Path: "/bots", Summary: "Replace the list of further bots",
		MaxBodyBytes: maxBatchBytes,
	}, a.setBots)
}

// Domain is a short domain as the API shows it.
type Domain struct {
	Domain  string `json:"domain"`
	BaseURL string `json:"base_url" doc:"What its short URLs start with."`
	Default bool   `json:"default"`
}

func showDomain(d link.Domain) Domain {
	return Domain{Domain: d.Name(), BaseURL: d.ShortURL(""), Default: d.Default}
}

// DomainList is all short domains.
type DomainList struct {
	Domains []Domain `json:"domains" nullable:"false"`
}

func (a *API) listDomains(ctx context.Context, _ accounts.Actor, _ *struct{}) (list DomainList, _ error) {
	all, err := a.Domains.List(ctx)
	for _, d := range all {
		list.Domains = append(list.Domains, showDomain(d))
	}
	return list, err
}

// NewDomain is the body that adds a domain.
type NewDomain struct {
	Domain string `json:"domain" doc:"A host, which may have a scheme and a port." example:"sho.rt"`
}

// AddedDomain is a domain after it was added.
type AddedDomain struct {
	Domain
	Receipt changes.Receipt `json:"receipt"`
}

func (a *API) addDomain(ctx context.Context, _ accounts.Actor, in *struct{ Body NewDomain }) (AddedDomain, error) {
	d, receipt, err := a.Domains.Add(ctx, in.Body.Domain)
	return AddedDomain{showDomain(d), receipt}, err
}

// Removal answers a write that leaves nothing to show.
type Removal struct {
	Receipt changes.Receipt `json:"receipt"`
}

type domainPath struct {
	Domain string `path:"domain"`
}

func (a *API) removeDomain(ctx context.Context, _ accounts.Actor, in *domainPath) (Removal, error) {
	receipt, err := a.Domains.Remove(ctx, in.Domain)
	return Removal{receipt}, err
}

func (a *API) getWorkspace(ctx context.Context, actor accounts.Actor, _ *struct{}) (accounts.Workspace, error) {
	return a.Accounts.Workspace(ctx, actor)
}

// WorkspaceEdit is the body that changes a workspace.
type WorkspaceEdit struct {
	TimeZone string `json:"time_zone" example:"Asia/Shanghai"`
}

func (a *API) editWorkspace(ctx context.Context, actor accounts.Actor, in *struct{ Body WorkspaceEdit }) (accounts.Workspace, error) {
	return a.Accounts.SetTimeZone(ctx, actor, in.Body.TimeZone)
}

// BotList is what counts as a bot besides the known ones.
type BotList struct {
	Networks []string `json:"networks" required:"false" doc:"Addresses and networks, as 192.0.2.0/24."`
	Agents   []string `json:"agents" required:"false" doc:"Parts of user agents, in any case."`
}

func showBots(list visitor.BotList) BotList {
	shown := BotList{Networks: make([]string, len(list.Networks)), Agents: append([]string{}, list.Agents...)}
	for i, network := range list.Networks {
		shown.Networks[i] = network.String()
	}
	return shown
}

// WrittenBotList is the list after a write.
type WrittenBotList struct {
	BotList
	Receipt changes.Receipt `json:"receipt"`
}

func (a *API) getBots(ctx context.Context, _ accounts.Actor, _ *struct{}) (BotList, error) {
	list, err := a.Visitors.Bots(ctx)
	return showBots(list), err
}

func (a *API) setBots(ctx context.Context, _ accounts.Actor, in *struct{ Body BotList }) (WrittenBotList, error) {
	list, receipt, err := a.Visitors.SetBots(ctx, in.Body.Networks, in.Body.Agents)
	return WrittenBotList{showBots(list), receipt}, err
}
