package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/edgelink/edgelink/controlplane/internal/abuse/feeds"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/policy"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/internal/patch"
)

func (a *API) policyRoutes(r router) {
	route(r, get("get-policy", "/policy", "Read the policy against abuse"), a.getPolicy)
	route(r, large(operation(http.MethodPatch, "edit-policy", "/policy", "Change the policy")), a.editPolicy)
	route(r, get("list-entries", "/lists/{list}", "Read the block list or the allow list"), a.listEntries)
	route(
		r,
		large(operation(http.MethodPost, "add-entries", "/lists/{list}/add", "Put patterns on a list")),
		editList(a.PolicyEditor.AddToList),
	)
	route(
		r,
		large(operation(http.MethodPost, "remove-entries", "/lists/{list}/remove", "Take patterns off a list")),
		editList(a.PolicyEditor.RemoveFromList),
	)
	route(
		r,
		get("list-standings", "/standings", "List who is trusted or exempt, or has a rate or a quota"),
		a.listStandings,
	)
	route(
		r,
		operation(
			http.MethodPatch,
			"edit-standing",
			"/standings",
			"Set the standing of a workspace, a creator, a key or a link",
		),
		a.editStanding,
	)

	route(r, get("list-feeds", "/feeds", "List the feeds"), a.listFeeds)
	route(
		r,
		patient(operation(http.MethodPut, "subscribe-feed", "/feeds/{name}", "Add a feed from a URL")),
		a.subscribeFeed,
	)
	route(
		r,
		patient(
			operation(
				http.MethodPut,
				"upload-feed",
				"/feeds/{name}/file",
				"Add or update a feed from the file that is the body",
			),
		),
		a.uploadFeed,
	)
	r.OpenAPI().Paths[prefix+"/feeds/{name}/file"].Put.RequestBody = &huma.RequestBody{
		Required: true,
		Content:  opaque("application/octet-stream"),
	}
	route(
		r,
		patient(operation(http.MethodPost, "refresh-feed", "/feeds/{name}/refresh", "Fetch a feed now")),
		a.refreshFeed,
	)
	route(
		r,
		operation(http.MethodPost, "approve-feed", "/feeds/{name}/approve", "Put the update in force that waits"),
		onFeed(a.FeedManager.ApproveFeed),
	)
	route(
		r,
		operation(http.MethodDelete, "remove-feed", "/feeds/{name}", "Remove a feed, and lift its blocks"),
		onFeed(a.FeedManager.RemoveFeed),
	)
}

func (a *API) getPolicy(ctx context.Context, actor accounts.Actor, _ *struct{}) (policy.Policy, error) {
	return a.PolicyEditor.Policy(ctx, actor)
}

type policyRequest struct{ Body PolicyEdit }

// PolicyEdit is the fields of the policy that are to change.
type PolicyEdit struct{ patch.Merge[policy.Policy] }

func (a *API) editPolicy(ctx context.Context, actor accounts.Actor, in *policyRequest) (policy.Policy, error) {
	return a.PolicyEditor.EditPolicy(ctx, actor, in.Body.Merge)
}

// ListPath names a list in a route.
type ListPath struct {
	List string `path:"list" enum:"block,allow"`
}

// Listed is entries of a list.
type Listed struct {
	Entries []policy.ListEntry `json:"entries" nullable:"false"`
}

func (a *API) listEntries(ctx context.Context, actor accounts.Actor, in *ListPath) (Listed, error) {
	all, err := a.PolicyEditor.Entries(ctx, actor, in.List)
	return Listed{orEmpty(all)}, err
}

type listingRequest struct {
	ListPath
	Body policy.Listing
}

func editList(
	edit func(context.Context, accounts.Actor, string, policy.Listing) ([]policy.ListEntry, error),
) handler[listingRequest, Listed] {
	return func(ctx context.Context, actor accounts.Actor, in *listingRequest) (Listed, error) {
		entries, err := edit(ctx, actor, in.List, in.Body)
		return Listed{entries}, err
	}
}

// StandingList is all standings.
type StandingList struct {
	Standings []policy.Standing `json:"standings" nullable:"false"`
}

func (a *API) listStandings(ctx context.Context, actor accounts.Actor, _ *struct{}) (StandingList, error) {
	all, err := a.PolicyEditor.Standings(ctx, actor)
	return StandingList{orEmpty(all)}, err
}

func (a *API) editStanding(
	ctx context.Context,
	actor accounts.Actor,
	in *struct{ Body policy.StandingEdit },
) (policy.Standing, error) {
	return a.PolicyEditor.EditStanding(ctx, actor, in.Body)
}

// FeedList is all feeds.
type FeedList struct {
	Feeds []feeds.Feed `json:"feeds" nullable:"false"`
}

func (a *API) listFeeds(ctx context.Context, actor accounts.Actor, _ *struct{}) (FeedList, error) {
	all, err := a.FeedManager.Feeds(ctx, actor)
	return FeedList{orEmpty(all)}, err
}

// FeedPath names a feed in a route.
type FeedPath struct {
	Name string `path:"name"`
}

func (a *API) refreshFeed(ctx context.Context, actor accounts.Actor, in *FeedPath) (feeds.Feed, error) {
	return a.FeedManager.RefreshFeed(ctx, actor, in.Name)
}

// FeedDecision is a request about a feed that has no JSON body.
type FeedDecision struct {
	FeedPath
	Reason string `query:"reason" doc:"Kept in the audit log."`
}

func onFeed(
	do func(_ context.Context, _ accounts.Actor, name, reason string) (feeds.Feed, error),
) handler[FeedDecision, feeds.Feed] {
	return func(ctx context.Context, actor accounts.Actor, in *FeedDecision) (feeds.Feed, error) {
		return do(ctx, actor, in.Name, in.Reason)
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
	FeedDecision
	Upload
}

func (a *API) uploadFeed(ctx context.Context, actor accounts.Actor, in *feedFileRequest) (feeds.Feed, error) {
	file, _, err := in.file()
	if err != nil {
		return feeds.Feed{}, err
	}
	return a.FeedManager.Upload(ctx, actor, in.Name, in.Reason, file)
}
