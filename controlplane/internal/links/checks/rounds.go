package checks

import (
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

// perHost is how many random links to each host a round checks, besides as many that are flagged as broken.
const perHost = 3

// A round goes through all hosts once.
type round struct {
	Began time.Time `json:"began"`
	// Cursor is empty once the round has ended.
	Cursor string `json:"cursor"`
}

const checkpoint jobs.Checkpoint[round] = "check destinations"

// failingHosts records the hosts whose check ended in an internal error. The next round tries them again.
var failingHosts = quarantine.Queue{Name: "checks", MaxWait: time.Minute}

// Job returns the job that checks a sample of each host's links once in every interval.
func (c *Checker) Job(every time.Duration) jobs.Job {
	open := c.cachedOpener(every / 2)
	step := func(ctx context.Context) (more bool, _ error) { return c.continueRound(ctx, every, open) }
	return jobs.Job{Name: "check destinations", Every: min(every, time.Minute), Do: jobs.Until(step)}
}

// An opener returns the result of requesting a URL.
type opener func(ctx context.Context, url string) Check

// cachedOpener remembers its results, because many links may share a destination, such as a fallback.
func (c *Checker) cachedOpener(ttl time.Duration) opener {
	cache := otter.Must(&otter.Options[string, Check]{
		MaximumSize:      1000,
		ExpiryCalculator: otter.ExpiryWriting[string, Check](ttl),
	})
	load := func(ctx context.Context, url string) (Check, error) {
		r := c.open(ctx, url)
		// A single failure may be chance.
		if r.Broken && loop.Sleep(ctx, time.Second) {
			r = c.open(ctx, url)
		}
		return r, ctx.Err()
	}
	return func(ctx context.Context, url string) Check {
		r, _ := cache.Get(ctx, url, otter.LoaderFunc[string, Check](load))
		return r
	}
}

// continueRound checks the next page of hosts. It begins a new round if the last one began long enough ago.
func (c *Checker) continueRound(ctx context.Context, every time.Duration, open opener) (more bool, _ error) {
	current, err := checkpoint.Read(ctx, c.DB)
	if err != nil {
		return false, err
	}
	if current.Cursor == "" {
		if time.Since(current.Began) < every {
			return false, nil
		}
		current.Began = time.Now()
	}
	hosts, next, err := c.Links.Hosts(ctx, current.Cursor, 10*maxConcurrent)
	if err != nil {
		return false, err
	}
	var all errgroup.Group
	all.SetLimit(maxConcurrent)
	for _, host := range hosts {
		all.Go(func() error {
			_, err := failingHosts.Try(ctx, c.DB, host, func() error { return c.sample(ctx, host, open) })
			return err
		})
	}
	if err := all.Wait(); err != nil {
		return false, err
	}
	return next != "", checkpoint.Set(ctx, c.DB, round{Began: current.Began, Cursor: next})
}

// sample checks some links to a host. It skips links that are not open to all, because a request may use up a one-time
// destination.
func (c *Checker) sample(ctx context.Context, host string, open opener) error {
	actor := accounts.SystemActor("checks")
	ids, err := c.Links.SampleByHost(ctx, host, perHost)
	if err != nil {
		return err
	}
	found, err := c.Links.GetInOrder(ctx, actor, ids)
	if err != nil {
		return err
	}
	for _, l := range found {
		isPublic := l.MaxClicks == 0 && l.Password == "" && !l.MembersOnly
		if !isPublic || l.State(time.Now()) != link.Active {
			continue
		}
		if _, err := c.check(ctx, actor.Who, l, open); err != nil {
			return err
		}
	}
	return nil
}
