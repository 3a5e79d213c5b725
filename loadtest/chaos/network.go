package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/internal/testbed"
)

// A toxicSpec describes a Toxiproxy toxic, which is a change to the traffic through a proxy.
type toxicSpec struct {
	kind       string
	attributes testbed.Fields
}

var dropAll = toxicSpec{"timeout", testbed.Fields{"timeout": 0}}

// networkFaults returns faults that delay or drop the traffic through some or all of a component's proxies.
func (r *cluster) networkFaults(ctx context.Context, p *testbed.Process, rng *rand.Rand) []fault {
	all := r.proxiesWhere(func(c proxy) bool { return c.from == p.Name || c.to == p.Name })
	rng.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	some := all[:1+rng.IntN(len(all))]

	directions := []string{"upstream", "downstream"}
	one := directions[rng.IntN(2)]
	delay := toxicSpec{"latency", testbed.Fields{"latency": 20 << rng.IntN(8), "jitter": 20}}
	return []fault{
		{kind: "delay", target: p, inject: injectToxic(ctx, p.Name, some, delay, one)},
		{kind: "cut off", target: p, inject: injectToxic(ctx, p.Name, some, dropAll, one)},
		{kind: "isolate", target: p, long: true, inject: injectToxic(ctx, p.Name, all, dropAll, directions...)},
	}
}

// proxiesWhere returns the matching proxies. They are sorted, so that a seed makes the same choices in every run.
func (r *cluster) proxiesWhere(wanted func(proxy) bool) []proxy {
	proxies := slices.DeleteFunc(slices.Clone(r.proxies), func(c proxy) bool { return !wanted(c) })
	slices.SortFunc(proxies, func(a, b proxy) int { return strings.Compare(a.from+a.to, b.from+b.to) })
	return proxies
}

// injectToxic returns an injectFunc that adds a toxic to the proxies. The toxic is named after the component, because
// the components at both ends of a proxy may have a fault at the same time.
func injectToxic(ctx context.Context, component string, proxies []proxy, t toxicSpec, directions ...string) injectFunc {
	each := func(do func(c proxy, name, direction string) error) (err error) {
		for _, c := range proxies {
			for _, direction := range directions {
				err = errors.Join(err, do(c, component+" "+direction, direction))
			}
		}
		return err
	}
	repair := func() error {
		return each(func(c proxy, name, _ string) error { return c.Toxics.RemoveToxic(ctx, name) })
	}
	return func() (func() error, error) {
		return repair, each(func(c proxy, name, direction string) error {
			return testbed.AddToxic(c.Proxy, name, t.kind, direction, t.attributes)
		})
	}
}
