// Package demo fills an installation with made-up links and clicks. They go in a workspace
// of their own, so that no real statistics ever have them.
package demo

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/ingest"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/patch"
	"github.com/edgelink/edgelink/internal/problem"
)

// Workspace is the name of the demo's. If that is taken, a number follows it.
const Workspace = "Demo"

// A Filler has what it takes to make the demo.
type Filler struct {
	Accounts   *accounts.Store
	Links      *links.Store
	Aggregator *ingest.Aggregator
}

// Filled is what has been made.
type Filled struct {
	Workspace   string `json:"workspace"`
	WorkspaceID int64  `json:"workspace_id,string"`
	Links       int    `json:"links"`
	Clicks      int    `json:"clicks" doc:"Of people and of bots."`
}

// InstallationIsEmpty reports whether the installation is empty.
func (f *Filler) InstallationIsEmpty(ctx context.Context) (bool, error) {
	some, err := f.Links.After(ctx, 0, 1)
	return len(some) == 0, err
}

// Fill refuses an installation that has links, unless it is to go beside them.
func (f *Filler) Fill(ctx context.Context, actor accounts.Actor, beside bool) (Filled, error) {
	if err := actor.Need(accounts.Administer); err != nil {
		return Filled{}, err
	}
	if fits, err := f.InstallationIsEmpty(ctx); err != nil || !fits && !beside {
		return Filled{}, cmp.Or[error](
			err,
			problem.New(
				http.StatusConflict,
				"installation_not_empty",
				"there are links already; with force, the demo is made beside them",
			),
		)
	}
	home, err := f.Accounts.Workspace(ctx, actor)
	if err != nil {
		return Filled{}, err
	}
	w, err := f.Accounts.AddWorkspace(ctx, actor, accounts.WorkspaceFields{Name: Workspace, TimeZone: home.TimeZone})
	for n := 2; problem.Code(err) == "workspace_exists"; n++ {
		w, err = f.Accounts.AddWorkspace(
			ctx,
			actor,
			accounts.WorkspaceFields{Name: fmt.Sprint(Workspace, " ", n), TimeZone: home.TimeZone},
		)
	}
	if err != nil {
		return Filled{}, err
	}
	now := time.Now()
	all := campaigns()
	ops := make([]links.Op, len(all))
	for i, c := range all {
		ops[i] = c.op(now)
	}
	made, _, err := f.Links.Write(ctx, actor.In(w.ID), "", ops...)
	zone, zoneErr := link.ParseZone(w.TimeZone)
	if err = cmp.Or(err, zoneErr); err != nil {
		return Filled{}, err
	}
	filled := Filled{Workspace: w.Name, WorkspaceID: w.ID}
	crowd := newCrowd(now.In(zone))
	for i, r := range made {
		if r.Err != nil { // its code is taken, or the policy refuses its host
			continue
		}
		batch := crowd.visit(r.Link, all[i])
		if err := f.Aggregator.Count(ctx, []clicks.Delivery{{ClickBatch: batch, Data: batch.Encode()}}); err != nil {
			return Filled{}, err
		}
		filled.Links, filled.Clicks = filled.Links+1, filled.Clicks+len(batch.Clicks)
	}
	return filled, nil
}

// A campaign is a link, and how it fares.
type campaign struct {
	code, title, url, tag string
	// It is days old, and gets about perDay clicks.
	days, perDay int
	// viral makes most of them come in its first days.
	viral bool
	more  links.Fields
}

func campaigns() []campaign {
	return []campaign{
		{
			code:   "docs",
			title:  "Getting started guide",
			url:    "https://docs.example.com/start",
			tag:    "product",
			days:   62,
			perDay: 70,
		},
		{code: "jobs", title: "We are hiring", url: "https://example.org/careers", tag: "social", days: 58, perDay: 18},
		{
			code:   "app",
			title:  "Get the app",
			url:    "https://example.com/app",
			tag:    "product",
			days:   55,
			perDay: 95,
			more: links.Fields{Rules: patch.Set([]link.Rule{
				{OS: link.Choices{"iOS"}, URL: "https://apps.example.com/ios"},
				{OS: link.Choices{"Android", "HarmonyOS"}, URL: "https://apps.example.com/android"},
			})},
		},
		{
			code:   "webinar",
			title:  "Webinar sign-up",
			url:    "https://events.example.net/webinar",
			tag:    "newsletter",
			days:   44,
			perDay: 25,
			viral:  true,
		},
		{
			code:   "pricing",
			title:  "Pricing page test",
			url:    "https://example.com/pricing",
			tag:    "product",
			days:   33,
			perDay: 60,
			more: links.Fields{Split: patch.Set([]link.Variant{
				{
					URL:    "https://example.com/pricing/monthly",
					Weight: 70,
				},
				{URL: "https://example.com/pricing/yearly", Weight: 30},
			})},
		},
		{
			code:   "letter",
			title:  "This month’s newsletter",
			url:    "https://example.org/letters/latest",
			tag:    "newsletter",
			days:   21,
			perDay: 45,
			viral:  true,
			more: links.Fields{
				UTM: patch.Set(link.UTM{Source: "newsletter", Medium: "email"}),
			},
		},
		{code: "coupon", title: "会员优惠券", url: "https://shop.example.com/coupon", tag: "sms", days: 16, perDay: 50},
		{
			code:   "sale",
			title:  "Spring sale",
			url:    "https://shop.example.com/spring-sale",
			tag:    "social",
			days:   9,
			perDay: 170,
			viral:  true,
		},
		{
			code:   "poster",
			title:  "Shop window poster",
			url:    "https://shop.example.com/stores",
			tag:    "print",
			days:   5,
			perDay: 30,
		},
	}
}

func (plan campaign) op(now time.Time) links.Op {
	op := links.Op{
		Code:   "demo-" + plan.code,
		Fields: plan.more,
		Past:   links.Past{CreatedAt: now.AddDate(0, 0, -plan.days)},
	}
	op.URL = patch.Set(plan.url)
	op.Title = patch.Set("Demo: " + plan.title)
	op.Tags = patch.Set([]string{"demo", plan.tag})
	op.Notes = patch.Set("This link and its first clicks are made up.")
	return op
}
