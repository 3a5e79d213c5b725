package console

import (
	"cmp"
	"maps"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/stats"
	"github.com/edgelink/edgelink/controlplane/internal/links"
)

// A bar is one value of a breakdown. Width is its percentage of the longest bar, and Share is its percentage of the
// total.
type bar struct {
	Label, Note  string
	Count        int64
	Width, Share string
	Link         int64
}

func (r *request) breakdowns(report stats.Report) map[string][]bar {
	all := map[string][]bar{}
	for dimension, shares := range report.Breakdowns {
		var bars []bar
		for _, s := range shares {
			b := bar{Label: r.name("value", s.Value), Note: s.Within, Count: s.Count}
			if dimension == rollup.Country.String() {
				b.Label = r.country(s.Value)
			}
			bars = append(bars, b)
		}
		all[dimension] = scaleBars(bars, report.Clicks)
	}
	var bots []bar
	for _, kind := range slices.Sorted(maps.Keys(report.BotKinds)) {
		bots = append(bots, bar{Label: r.name("bot", kind), Count: report.BotKinds[kind]})
	}
	slices.SortStableFunc(bots, func(a, b bar) int { return cmp.Compare(b.Count, a.Count) })
	all[rollup.BotKind.String()] = scaleBars(bots, report.Bots)
	return all
}

func linkBars(ranked []stats.RankedLink, total int64) (bars []bar) {
	for _, s := range ranked {
		label := displayURL(s.Link.ShortURL())
		bars = append(bars, bar{Label: label, Note: s.Link.Title, Count: s.Clicks, Link: s.Link.ID})
	}
	return scaleBars(bars, total)
}

// scaleBars sets the Width and the Share of each bar.
func scaleBars(bars []bar, total int64) []bar {
	var longest int64
	for _, b := range bars {
		longest = max(longest, b.Count)
	}
	for i, b := range bars {
		bars[i].Width = formatPercent(b.Count, longest)
		bars[i].Share = formatPercent(b.Count, total)
	}
	return bars
}

// A target is one of the destinations of a link that has rules or a split.
type target struct {
	bar
	// Planned is the target's share by the split's weights, and Actual is its share of the split's clicks.
	Planned, Actual string
	Rules           []int
}

// targets returns the destinations that a link's visitors were sent to, and those of its split that have had no click.
func targets(l links.Link, clicked []bar) (all []target) {
	if len(l.Rules)+len(l.Split) == 0 && len(clicked) < 2 {
		return nil
	}
	weights := map[string]int{}
	total := 0
	for _, variant := range l.Split {
		url := l.UTM.AddTo(variant.URL)
		weights[url] += variant.Weight
		total += variant.Weight
		if !slices.ContainsFunc(clicked, func(b bar) bool { return b.Label == url }) {
			clicked = append(slices.Clip(clicked), bar{Label: url, Width: "0", Share: "0%"})
		}
	}
	var split int64
	for _, b := range clicked {
		if _, has := weights[b.Label]; has {
			split += b.Count
		}
	}
	for _, b := range clicked {
		t := target{bar: b}
		if weight, has := weights[b.Label]; has {
			t.Planned = formatPercent(weight, total)
			t.Actual = formatPercent(b.Count, split)
		}
		for i, rule := range l.Rules {
			if l.UTM.AddTo(rule.URL) == b.Label {
				t.Rules = append(t.Rules, i+1)
			}
		}
		all = append(all, t)
	}
	return all
}
