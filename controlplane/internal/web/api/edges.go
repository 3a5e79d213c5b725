package api

import (
	"context"
	"net/netip"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/registry"
	"github.com/edgelink/edgelink/internal/visitor"
)

func (a *API) edgeRoutes(r router) {
	route(r.get("list-edges", "/edges", "List the registered edges"), a.listEdges)
	route(r.delete("remove-edge", "/edges/{id}", "Remove a stopped edge, and list the remaining edges"), a.removeEdge)
	a.edgeTokenRoutes(r)
	route(r.get("inspect-link", "/tiers", "Show what each storage tier holds for a short URL"), a.inspect)
	route(r.get("get-receipt", "/receipts/{seq}", "Read the receipt of an earlier write"), a.getReceipt)
	route(r.get("get-bots", "/bots", "Read the custom bot list"), a.getBots)
	route(r.put("set-bots", "/bots", "Replace the custom bot list").needs(accounts.Administer).largeBody(), a.setBots)
}

// EdgeList lists the registered edges.
type EdgeList struct {
	Edges []registry.Edge `json:"edges" nullable:"false"`
}

func (a *API) listEdges(ctx context.Context, actor accounts.Actor, _ *struct{}) (EdgeList, error) {
	edges, err := a.Registry.List(ctx, actor)
	return EdgeList{Edges: edges}, err
}

func (a *API) removeEdge(ctx context.Context, actor accounts.Actor, in *IDPath) (EdgeList, error) {
	if err := a.Registry.RemoveEdge(ctx, actor, in.ID); err != nil {
		return EdgeList{}, err
	}
	return a.listEdges(ctx, actor, nil)
}

type inspectRequest struct {
	ShortURL string `query:"short_url" required:"true" maxLength:"8192"`
}

func (a *API) inspect(ctx context.Context, actor accounts.Actor, in *inspectRequest) (registry.Inspection, error) {
	return a.Registry.Inspect(ctx, actor, in.ShortURL)
}

type receiptPath struct {
	Seq int64 `path:"seq"`
}

func (a *API) getReceipt(ctx context.Context, _ accounts.Actor, in *receiptPath) (receipts.Receipt, error) {
	return a.Receipts.Get(ctx, in.Seq)
}

// BotList holds the networks and user agents that count as bots in addition to the built-in ones.
type BotList struct {
	Networks []string `json:"networks" required:"false" doc:"The IP addresses and networks of bots, such as 192.0.2.0/24."`
	Agents   []string `json:"agents" required:"false" doc:"Substrings of the user agents of bots. Case is ignored."`
}

func showBots(list visitor.BotList) BotList {
	return BotList{Networks: mapSlice(list.Networks, netip.Prefix.String), Agents: orEmpty(list.UserAgents)}
}

// WrittenBotList is the bot list after a write.
type WrittenBotList struct {
	BotList
	Receipt receipts.Receipt `json:"receipt"`
}

func (a *API) getBots(ctx context.Context, actor accounts.Actor, _ *struct{}) (BotList, error) {
	list, err := a.Settings.Bots(ctx, actor)
	return showBots(list), err
}

func (a *API) setBots(ctx context.Context, actor accounts.Actor, in *struct{ Body BotList }) (WrittenBotList, error) {
	list, receipt, err := a.Settings.SetBots(ctx, actor, in.Body.Networks, in.Body.Agents)
	return WrittenBotList{BotList: showBots(list), Receipt: receipt}, err
}
