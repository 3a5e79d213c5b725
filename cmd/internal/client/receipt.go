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

// err returns an error if the edges have not confirmed the change. An unfinished CDN purge only prints a notice,
// because a purge always happens after the write's response.
func (r receipt) err() error {
	if r.CDN != "" && r.CDN != "purged" {
		fmt.Fprintf(os.Stderr,
			"The CDN's purge is %s. To see it through: edgelink receipt %d --wait 1m\n", r.CDN, r.Seq)
	}
	if r.Status == "" || r.Status == "confirmed" {
		return nil
	}
	behind := cmp.Or(strings.Join(slices.Concat(r.Pending, r.Unreachable), ", "), "the links that it has yet to reach")
	return exitErrorf(exitUnconfirmed, "change %d is made, but its receipt is %s: %s may still give the old answer",
		r.Seq,
		r.Status,
		behind)
}

type showReceipt struct {
	Seq  int64         `arg:"" help:"The change's sequence number."`
	Wait time.Duration `placeholder:"DURATION" help:"How long to wait for the edges and the CDN, as 1m."`
	apiClient
}

func (c *showReceipt) Run(ctx context.Context) error {
	poll := get(fmt.Sprint("/receipts/", c.Seq), nil)
	var done bool
	deadline := time.Now().Add(c.Wait)
	for {
		var r receipt
		if err := c.call(ctx, poll, &r); err != nil {
			return err
		}
		done = r.Status == "confirmed" && cmp.Or(r.CDN, "purged") == "purged"
		if done || time.Now().After(deadline) {
			break
		}
		time.Sleep(250 * time.Millisecond)
	}
	err := c.callAndPrint(ctx, poll, detailsPrinter("seq", "status", "pending", "unreachable", "cdn"))
	if err != nil || done {
		return err
	}
	return exitErrorf(exitUnconfirmed, "change %d has not reached all edges and CDNs", c.Seq)
}
