// Command bench measures Edgelink beside its baselines, with the servers on one
// core and the load on another. docs/performance.md describes the method.
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/edgelink/edgelink/internal/testbed"
)

const (
	serverCore, loadCore = "0", "1"
	hotLinks             = 10_000
	connections          = 64
	// timeLimit ends a run that has gone wrong.
	timeLimit = 3 * time.Hour
)

type settings struct {
	Only   []string `enum:"redirects,clicks,takedowns,creates,feeds,imports,scale,rules,limits,search,abuse,history,console,capacity" default:"redirects,clicks,takedowns,creates,feeds,imports,scale,rules,limits,search,abuse,history,console,capacity" help:"The scenarios to run."`
	Rounds int      `default:"8" help:"How often each design is measured for redirects."`
	Links  int      `default:"1000000" help:"How many links imports, scale, abuse, history, console and capacity have."`
	Clicks int      `default:"100000000" help:"How many clicks history has."`
}

// A bench is the stack under measurement, with its hot links.
type bench struct {
	settings
	*testbed.Stack
	control *testbed.Control
	// The first edge is as in production. The second names its tiers.
	edges  [2]*testbed.Edge
	db     *sql.DB
	people []profile
	// links is the hot ones, and many those that scale or history has made.
	links, many []testbed.Link
	// zipf is a file of visits to the links, for wrk.
	zipf string
}

func main() {
	var s settings
	command := kong.Parse(&s)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	err := run(ctx, s)
	cancel()
	stop()
	command.FatalIfErrorf(err)
}

func run(ctx context.Context, s settings) error {
	if runtime.GOOS != "linux" || runtime.NumCPU() < 2 {
		return errors.New("the benchmarks need Linux and two cores")
	}
	bin, err := testbed.Build(ctx, "./loadtest/classic")
	if err != nil {
		return err
	}
	// Beside the checkout, as /tmp may be memory and make commits look cheap.
	dir, err := os.MkdirTemp(bin+"/..", "bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	bed, err := testbed.Open(dir, bin)
	if err != nil {
		return err
	}
	defer bed.Close()
	bed.Prefix = []string{"taskset", "-c", serverCore}
	if out, err := exec.CommandContext(ctx, "taskset", "-a", "-c", "-p", loadCore, strconv.Itoa(os.Getpid())).CombinedOutput(); err != nil {
		return fmt.Errorf("move to the load's core: %w: %s", err, out)
	}

	b := &bench{settings: s, people: newPeople()}
	if err := b.start(ctx, bed); err != nil {
		return err
	}
	defer b.db.Close()
	for _, scenario := range []struct {
		name string
		run  func(context.Context) error
	}{
		{"redirects", b.redirects}, {"clicks", b.clicks}, {"takedowns", b.takedowns},
		{"creates", b.creates}, {"feeds", b.feeds}, {"imports", b.imports},
		{"scale", b.scale}, {"rules", b.rules}, {"limits", b.limits}, {"search", b.search}, {"abuse", b.abuse}, {"history", b.history},
		{"console", b.console}, {"capacity", b.capacity},
	} {
		if slices.Contains(s.Only, scenario.name) {
			if err := scenario.run(ctx); err != nil {
				return fmt.Errorf("%s: %w", scenario.name, err)
			}
		}
	}
	return nil
}

func (b *bench) start(ctx context.Context, bed *testbed.Bed) (err error) {
	if b.Stack, err = bed.StartStack(ctx); err != nil {
		return err
	}
	if b.control, err = b.StartControl(ctx, "control", testbed.FreeAddr(), "--domain=sho.rt"); err != nil {
		return err
	}
	if b.db, err = b.MySQL.Open("edgelink"); err != nil {
		return err
	}
	if err := b.writePeople(); err != nil {
		return err
	}
	for i := range b.edges {
		b.edges[i], err = b.StartEdge(ctx, fmt.Sprint("edge-", i+1), testbed.FreeAddr(),
			"--nginx-workers=1", "--trusted-proxy=127.0.0.1", "--geoip="+b.atlas(), fmt.Sprint("--debug-headers=", i == 1))
		if err != nil {
			return err
		}
	}
	if b.links, err = b.control.CreateMany(ctx, hotLinks, func(i int) testbed.Fields { return testbed.Fields{"url": destination(i)} }); err != nil {
		return err
	}
	b.zipf, err = b.writeVisits("zipf", zipfVisits(b.links))
	return err
}

func destination(i int) string {
	return fmt.Sprintf("https://example.com/campaigns/spring-sale?utm_source=sms&recipient=%07d", i)
}

// verdict prints a figure beside its target. A miss is a result, not an error.
func verdict(what, figure, target string, met bool) {
	word := "met"
	if !met {
		word = "MISSED"
	}
	fmt.Printf("  %s: %s (target %s: %s)\n", what, figure, target, word)
}
