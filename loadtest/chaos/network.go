package main

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/testbed"
)

// A toxin is what Toxiproxy does to the bytes in a cable.
type toxin struct {
	kind       string
	attributes testbed.Fields
}

var dropAll = toxin{"timeout", testbed.Fields{"timeout": 0}}

// networkFaults strike some of a component's cables, or else all of them.
func (r *rig) networkFaults(ctx context.Context, p *testbed.Process, dice *rand.Rand) []fault {
	all := r.cablesWhere(func(c cable) bool { return c.from == p.Name || c.to == p.Name })
	dice.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	some := all[:1+dice.IntN(len(all))]

	directions := []string{"upstream", "downstream"}
	one := directions[dice.IntN(2)]
	delay := toxin{"latency", testbed.Fields{"latency": 20 << dice.IntN(8), "jitter": 20}}
	return []fault{
		{kind: "delay", target: p, strike: poison(ctx, p.Name, some, delay, one)},
		{kind: "cut off", target: p, strike: poison(ctx, p.Name, some, dropAll, one)},
		{kind: "isolate", target: p, long: true, strike: poison(ctx, p.Name, all, dropAll, directions...)},
	}
}

// cablesWhere returns them in the same order in every run.
func (r *rig) cablesWhere(wanted func(cable) bool) []cable {
	cables := slices.DeleteFunc(slices.Clone(r.cables), func(c cable) bool { return !wanted(c) })
	slices.SortFunc(cables, func(a, b cable) int { return strings.Compare(a.from+a.to, b.from+b.to) })
	return cables
}

// poison returns a strike. It bears the component's name, since both ends of a cable may be struck at once.
func poison(
	ctx context.Context,
	component string,
	cables []cable,
	t toxin,
	directions ...string,
) func() (func() error, error) {
	each := func(do func(c cable, name, direction string) error) (err error) {
		for _, c := range cables {
			for _, direction := range directions {
				err = errors.Join(err, do(c, component+" "+direction, direction))
			}
		}
		return err
	}
	mend := func() error {
		return each(func(c cable, name, _ string) error { return c.Toxics.RemoveToxic(ctx, name) })
	}
	return func() (func() error, error) {
		return mend, each(func(c cable, name, direction string) error {
			toxic := testbed.Fields{"name": name, "type": t.kind, "stream": direction, "attributes": t.attributes}
			_, err := c.Toxics.AddToxicJson(bytes.NewReader(plainjson.Encode(toxic)))
			return err
		})
	}
}
