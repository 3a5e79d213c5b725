package client

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

type receipt struct {
	Seq                  int64
	Status, CDN          string
	Pending, Unreachable []string
}

// check fails for the edges alone, as a purge always comes after a write's answer.
func (r receipt) check() error {
	if r.CDN != "" && r.CDN != "purged" {
		fmt.Fprintf(
			os.Stderr,
			"The CDN's purge is %s. To see it through: edgelink receipt %d --wait 1m\n",
			r.CDN,
			r.Seq,
		)
	}
	if r.Status == "" || r.Status == "confirmed" {
		return nil
	}
	behind := cmp.Or(strings.Join(slices.Concat(r.Pending, r.Unreachable), ", "), "the links that it has yet to reach")
	return failure{
		fmt.Errorf(
			"change %d is made, but its receipt is %s: %s may still give the old answer",
			r.Seq,
			r.Status,
			behind,
		),
		exitUnconfirmed,
	}
}

type showReceipt struct {
	Seq  int64         `arg:"" help:"The number of a change."`
	Wait time.Duration `placeholder:"DURATION" help:"Wait up to so long for the edges and the CDN, as 1m."`
	server
}

func (c *showReceipt) Run(ctx context.Context) error {
	ask := get(fmt.Sprint("/receipts/", c.Seq), nil)
	var done bool
	for end := time.Now().Add(c.Wait); ; time.Sleep(250 * time.Millisecond) {
		var r receipt
		if err := c.call(ctx, ask, &r); err != nil {
			return err
		}
		if done = r.Status == "confirmed" && cmp.Or(r.CDN, "purged") == "purged"; done || time.Now().After(end) {
			break
		}
	}
	if err := c.do(ctx, ask, details("seq", "status", "pending", "unreachable", "cdn")); err != nil || done {
		return err
	}
	return failure{fmt.Errorf("change %d has not reached all edges and CDNs", c.Seq), exitUnconfirmed}
}
