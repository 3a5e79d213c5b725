package api

import (
	"context"

	"github.com/edgelink/edgelink/controlplane/internal/abuse/feeds"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/policy"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/internal/patch"
)

func (a *API) policyRoutes(r router) {
	route(r.get("get-policy", "/policy", "Read the abuse policy"), a.getPolicy)
	route(
		r.patch("edit-policy", "/policy", "Edit the abuse policy").needs(accounts.Administer).largeBody(),
		a.editPolicy,
	)
	route(r.get("list-entries", "/lists/{list}", "Read the block list or the allow list"), a.listEntries)
	op := r.post("add-entries", "/lists/{list}/add", "Add patterns to the block or allow list").
		needs(accounts.Moderate).
		largeBody()
	route(op, editList(a.PolicyEditor.AddToList))
	op = r.post("remove-entries", "/lists/{list}/remove", "Remove patterns from the block or allow list").
		needs(accounts.Moderate).
		largeBody()
	route(op, editList(a.PolicyEditor.RemoveFromList))
	op = r.get("list-standings", "/standings", "List the standings: trust, exemptions, rates and quotas")
	route(op, a.listStandings)
	op = r.patch("edit-standing", "/standings", "Set the standing of a workspace, a creator, a key or a link").
		needs(accounts.Moderate)
	route(op, a.editStanding)

	route(r.get("list-feeds", "/feeds", "List the threat feeds"), a.listFeeds)
	route(
		r.put("subscribe-feed", "/feeds/{name}", "Subscribe to a threat feed at a URL").
			needs(accounts.Administer).
			slow(),
		a.subscribeFeed,
	)
	op = r.put("upload-feed", "/feeds/{name}/file", "Add or update a threat feed from an uploaded file").
		needs(accounts.Administer).
		slow()
	uploadRoute(op, a.uploadFeed)
	route(r.post("refresh-feed", "/feeds/{name}/refresh", "Fetch a threat feed now").slow(), a.refreshFeed)
	op = r.post("approve-feed", "/feeds/{name}/approve", "Approve a threat feed's pending update")
	route(op, feedAction(a.FeedManager.ApproveFeed))
	op = r.delete("remove-feed", "/feeds/{name}", "Remove a threat feed, and lift its blocks")
	route(op, feedAction(a.FeedManager.RemoveFeed))
}

func (a *API) getPolicy(ctx context.Context, actor accounts.Actor, _ *struct{}) (policy.Policy, error) {
	return a.PolicyEditor.Policy(ctx, actor)
}

type policyRequest struct{ Body PolicyEdit }

// PolicyEdit holds the fields of the policy that a request changes.
type PolicyEdit struct{ patch.Merge[policy.Policy] }

func (a *API) editPolicy(ctx context.Context, actor accounts.Actor, in *policyRequest) (policy.Policy, error) {
	return a.PolicyEditor.EditPolicy(ctx, actor, in.Body.Merge)
}

// ListPath names a list in a route.
type ListPath struct {
	List string `path:"list" enum:"block,allow"`
}

// ListEntries holds entries of the block list or the allow list.
type ListEntries struct {
	Entries []policy.ListEntry `json:"entries" nullable:"false"`
}

func (a *API) listEntries(ctx context.Context, actor accounts.Actor, in *ListPath) (ListEntries, error) {
	all, err := a.PolicyEditor.Entries(ctx, actor, in.List)
	return ListEntries{Entries: orEmpty(all)}, err
}

type listingRequest struct {
	ListPath
	Body policy.Listing
}

// A listEditor adds patterns to the named list, or removes them from it.
type listEditor func(context.Context, accounts.Actor, string, policy.Listing) ([]policy.ListEntry, error)

func editList(edit listEditor) handler[listingRequest, ListEntries] {
	return func(ctx context.Context, actor accounts.Actor, in *listingRequest) (ListEntries, error) {
		entries, err := edit(ctx, actor, in.List, in.Body)
		return ListEntries{Entries: entries}, err
	}
}

// StandingList lists all standings.
type StandingList struct {
	Standings []policy.Standing `json:"standings" nullable:"false"`
}

func (a *API) listStandings(ctx context.Context, actor accounts.Actor, _ *struct{}) (StandingList, error) {
	all, err := a.PolicyEditor.Standings(ctx, actor)
	return StandingList{Standings: orEmpty(all)}, err
}

type standingRequest struct{ Body policy.StandingEdit }

func (a *API) editStanding(ctx context.Context, actor accounts.Actor, in *standingRequest) (policy.Standing, error) {
	return a.PolicyEditor.EditStanding(ctx, actor, in.Body)
}

// FeedList lists all threat feeds.
type FeedList struct {
	Feeds []feeds.Feed `json:"feeds" nullable:"false"`
}

func (a *API) listFeeds(ctx context.Context, actor accounts.Actor, _ *struct{}) (FeedList, error) {
	all, err := a.FeedManager.Feeds(ctx, actor)
	return FeedList{Feeds: orEmpty(all)}, err
}

// FeedPath names a feed in a route.
type FeedPath struct {
	Name string `path:"name"`
}

func (a *API) refreshFeed(ctx context.Context, actor accounts.Actor, in *FeedPath) (feeds.Feed, error) {
	return a.FeedManager.RefreshFeed(ctx, actor, in.Name)
}

// FeedActionRequest is a request that changes a feed. Its reason is in the query, because it has no JSON body.
type FeedActionRequest struct {
	FeedPath
	Reason string `query:"reason" doc:"The reason for the change, which is recorded in the audit log."`
}

// A feedEditor changes the named feed, and records the reason in the audit log.
type feedEditor func(ctx context.Context, actor accounts.Actor, name, reason string) (feeds.Feed, error)

func feedAction(edit feedEditor) handler[FeedActionRequest, feeds.Feed] {
	return func(ctx context.Context, actor accounts.Actor, in *FeedActionRequest) (feeds.Feed, error) {
		return edit(ctx, actor, in.Name, in.Reason)
	}
}

type subscribeRequest struct {
	FeedPath
	Body feeds.Subscription
}

func (a *API) subscribeFeed(ctx context.Context, actor accounts.Actor, in *subscribeRequest) (feeds.Feed, error) {
	return a.FeedManager.Subscribe(ctx, actor, in.Name, in.Body)
}

type feedFileRequest struct {
	FeedActionRequest
	Upload
}

func (a *API) uploadFeed(ctx context.Context, actor accounts.Actor, in *feedFileRequest) (feeds.Feed, error) {
	file, _, err := in.file()
	if err != nil {
		return feeds.Feed{}, err
	}
	return a.FeedManager.Upload(ctx, actor, in.Name, in.Reason, file)
}
