// Package demo fills an installation with made-up links and clicks. They go in a workspace of their own, so that they
// never mix with real statistics.
package demo

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/ingest"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// Workspace is the name of the demo's workspace. If that name is taken, a number is appended.
const Workspace = "Demo"

// A Filler creates the demo.
type Filler struct {
	Accounts   *accounts.Store
	Links      *links.Store
	Aggregator *ingest.Aggregator
}

// Filled says what [Filler.Fill] has created.
type Filled struct {
	Workspace   string `json:"workspace"`
	WorkspaceID int64  `json:"workspace_id,string"`
	Links       int    `json:"links"`
	Clicks      int    `json:"clicks" doc:"The clicks of people and of bots together."`
}

// InstallationIsEmpty reports whether the installation has no links.
func (f *Filler) InstallationIsEmpty(ctx context.Context) (bool, error) {
	some, err := f.Links.IDsAfter(ctx, 0, 1)
	return len(some) == 0, err
}

// Fill creates the demo. Unless force is true, it refuses an installation that has links.
func (f *Filler) Fill(ctx context.Context, actor accounts.Actor, force bool) (Filled, error) {
	if err := actor.Need(accounts.Administer); err != nil {
		return Filled{}, err
	}
	empty, err := f.InstallationIsEmpty(ctx)
	if err != nil {
		return Filled{}, err
	}
	if !empty && !force {
		return Filled{}, problem.New(http.StatusConflict, "installation_not_empty",
			"there are links already; with force, the demo is made beside them")
	}
	w, err := f.addWorkspace(ctx, actor)
	if err != nil {
		return Filled{}, err
	}
	now := time.Now()
	all := campaigns()
	ops := make([]links.Op, len(all))
	for i, c := range all {
		ops[i] = c.op(now)
	}
	results, _, err := f.Links.Write(ctx, actor.In(w.ID), "", ops...)
	if err != nil {
		return Filled{}, err
	}
	zone, err := link.ParseZone(w.TimeZone)
	if err != nil {
		return Filled{}, err
	}
	filled := Filled{Workspace: w.Name, WorkspaceID: w.ID}
	traffic := newGenerator(now.In(zone))
	for i, r := range results {
		if r.Err != nil { // The link's code is taken, or the policy refuses its host.
			continue
		}
		batch := traffic.clicksOf(r.Link, all[i])
		delivery := clicks.Delivery{ClickBatch: batch, Data: batch.Encode()}
		if err := f.Aggregator.Count(ctx, []clicks.Delivery{delivery}); err != nil {
			return Filled{}, err
		}
		filled.Links++
		filled.Clicks += len(batch.Clicks)
	}
	return filled, nil
}

// addWorkspace creates the demo's workspace under the first free name, in the time zone of the actor's workspace.
func (f *Filler) addWorkspace(ctx context.Context, actor accounts.Actor) (accounts.Workspace, error) {
	current, err := f.Accounts.Workspace(ctx, actor)
	if err != nil {
		return accounts.Workspace{}, err
	}
	fields := accounts.WorkspaceFields{Name: Workspace, TimeZone: current.TimeZone}
	for n := 2; ; n++ {
		w, err := f.Accounts.AddWorkspace(ctx, actor, fields)
		if problem.Code(err) != "workspace_exists" {
			return w, err
		}
		fields.Name = fmt.Sprint(Workspace, " ", n)
	}
}
