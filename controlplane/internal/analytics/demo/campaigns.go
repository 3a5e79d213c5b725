package demo

import (
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/patch"
)

// A campaign describes a demo link and its traffic.
type campaign struct {
	code, title, url, tag string
	// The link is days old, and gets about perDay clicks a day.
	days, perDay int
	// viral puts most of the clicks in the link's first days.
	viral  bool
	fields links.Fields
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
			fields: links.Fields{Rules: patch.Set([]link.Rule{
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
			fields: links.Fields{Split: patch.Set([]link.Variant{
				{URL: "https://example.com/pricing/monthly", Weight: 70},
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
			fields: links.Fields{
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
		Fields: plan.fields,
		Past:   links.ImportedState{CreatedAt: now.AddDate(0, 0, -plan.days)},
	}
	op.URL = patch.Set(plan.url)
	op.Title = patch.Set("Demo: " + plan.title)
	op.Tags = patch.Set([]string{"demo", plan.tag})
	op.Notes = patch.Set("This link and its first clicks are made up.")
	return op
}
