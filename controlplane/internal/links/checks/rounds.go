package checks

import (
	"cmp"
	"context"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/sync/errgroup"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/controlplane/internal/jobs/quarantine"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/loop"
)

// perHost is how many links to a host a round picks, besides as many that are flagged.
const perHost = 3

// A round goes through all hosts once.
type round struct {
	Began time.Time `json:"began"`
	// Cursor is empty once it has ended.
	Cursor string `json:"cursor"`
}

const bookmark jobs.Checkpoint[round] = "check destinations"

// badHosts has those whose check has failed, which the next round tries again.
var badHosts = quarantine.Queue{Name: "checks", MaxWait: time.Minute}

// Job returns the work of checking a sample of each host's links so often.
func (c *Checker) Job(every time.Duration) jobs.Job {
	// Many links may share a destination, such as a fallback.
	seen := otter.Must(
		&otter.Options[string, Check]{
			MaximumSize:      1000,
			ExpiryCalculator: otter.ExpiryWriting[string, Check](every / 2),
		},
	)
	open := func(ctx context.Context, url string) Check {
		r, _ := seen.Get(
			ctx,
			url,
			otter.LoaderFunc[string, Check](func(ctx context.Context, url string) (Check, error) {
				r := c.open(ctx, url)
				if r.Broken && loop.Sleep(ctx, time.Second) { // once may be chance
					r = c.open(ctx, url)
				}
				return r, ctx.Err()
			}),
		)
		return r
	}
	return jobs.Job{
		Name:  "check destinations",
		Every: min(every, time.Minute),
		Do: jobs.Until(func(ctx context.Context) (more bool, _ error) {
			at, err := bookmark.Read(ctx, c.DB)
			if err != nil || at.Cursor == "" && time.Since(at.Began) < every {
				return false, err
			}
			if at.Cursor == "" {
				at.Began = time.Now()
			}
			hosts, next, err := c.Links.Hosts(ctx, at.Cursor, 10*atOnce)
			var all errgroup.Group
			all.SetLimit(atOnce)
			for _, host := range hosts {
				all.Go(func() error {
					_, err := badHosts.Try(ctx, c.DB, host, func() error { return c.sample(ctx, host, open) })
					return err
				})
			}
			if err = cmp.Or(all.Wait(), err); err != nil {
				return false, err
			}
			return next != "", bookmark.Set(ctx, c.DB, round{at.Began, next})
		}),
	}
}

// sample leaves alone the links that are not open to all, as a visit may use them up.
func (c *Checker) sample(ctx context.Context, host string, open func(context.Context, string) Check) error {
	actor := accounts.SystemActor("checks")
	ids, err := c.Links.Sample(ctx, host, perHost)
	if err != nil {
		return err
	}
	found, err := c.Links.InOrder(ctx, actor, ids)
	for _, l := range found {
		if err == nil && l.State(time.Now()) == link.Active && l.MaxClicks == 0 && l.Password == "" && !l.MembersOnly {
			_, err = c.check(ctx, actor.Who, l, open)
		}
	}
	return err
}
