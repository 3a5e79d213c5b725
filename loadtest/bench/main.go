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
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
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
	timeLimit = 5 * time.Hour
)

type settings struct {
	Only   []string      `enum:"${scenarios}" default:"${scenarios}" help:"The scenarios to run."`
	Rounds int           `default:"8" help:"How often each design is measured."`
	Links  int           `default:"1000000" help:"How many links the scenarios with many have."`
	Clicks int           `default:"100000000" help:"How many clicks history has."`
	Soak   time.Duration `default:"20m" help:"How long the soak is."`
	Chart  string        `default:".tools/bench.svg" type:"path" help:"Where to draw the designs that were compared."`
}

// scenarios is in the order in which they run, on one stack.
var scenarios = []struct {
	name string
	run  func(*bench, context.Context) error
}{
	{
		"redirects",
		(*bench).redirects,
	},
	{"viral", (*bench).viral},
	{"clicks", (*bench).clicks},
	{"disables", (*bench).disables},
	{"fleet", (*bench).fleet},
	{"creates", (*bench).creates},
	{"feeds", (*bench).feeds},
	{"imports", (*bench).imports},
	{
		"scale",
		(*bench).scale,
	},
	{"scan", (*bench).scan},
	{"blast", (*bench).blast},
	{"rules", (*bench).rules},
	{"limits", (*bench).limits},
	{"search", (*bench).search},
	{"soak", (*bench).soak},
	{"abuse", (*bench).abuse},
	{"history", (*bench).history},
	{"console", (*bench).console},
	{"capacity", (*bench).capacity},
	{"growth", (*bench).growth},
}

// A bench is the stack under measurement, with its hot links.
type bench struct {
	settings
	*testbed.Stack
	control *testbed.Control
	// The first edge is as in production. The second names its tiers.
	edges  []*testbed.Edge
	db     *sql.DB
	people []profile
	// links is the hot ones, and many those that scale or history has made.
	links, many []testbed.Link
	// zipf and even are files of visits to the links, for wrk.
	zipf, even string
	// ceiling is started when it is first needed.
	ceiling *design
	tables  []table
}

func main() {
	var s settings
	var names []string
	for _, scenario := range scenarios {
		names = append(names, scenario.name)
	}
	command := kong.Parse(&s, kong.Vars{"scenarios": strings.Join(names, ",")})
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
	b := &bench{settings: s, people: newPeople()}
	defer b.close()
	if err := errors.Join(pin(ctx, os.Getpid(), loadCore), b.start(ctx, bin)); err != nil {
		return err
	}
	for _, scenario := range scenarios {
		if slices.Contains(s.Only, scenario.name) {
			if err := scenario.run(b, ctx); err != nil {
				return fmt.Errorf("%s: %w", scenario.name, err)
			}
		}
	}
	if len(b.tables) > 0 {
		fmt.Println("\nThe chart is in", s.Chart)
	}
	return nil
}

func pin(ctx context.Context, pid int, core string) error {
	if out, err := exec.CommandContext(ctx, "taskset", "-a", "-c", "-p", core, strconv.Itoa(pid)).
		CombinedOutput(); err != nil {
		return fmt.Errorf("move to core %s: %w: %s", core, err, out)
	}
	return nil
}

func (b *bench) close() {
	if b.db != nil {
		_ = b.db.Close() // it only reads
	}
	if b.Stack != nil {
		b.Close()
		_ = os.RemoveAll(b.Dir) // git ignores what is left
	}
}

func (b *bench) start(ctx context.Context, bin string) error {
	// Beside the checkout, as /tmp may be memory and make commits look cheap.
	dir, err := os.MkdirTemp(filepath.Dir(bin), "bench-")
	if err != nil {
		return err
	}
	bed, err := testbed.Open(dir, bin)
	if err != nil {
		return err
	}
	bed.Prefix = []string{"taskset", "-c", serverCore}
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
	if err := errors.Join(b.addEdge(ctx), b.addEdge(ctx, "--debug-headers")); err != nil {
		return err
	}
	if b.links, err = b.control.CreateMany(
		ctx,
		hotLinks,
		func(i int) testbed.Fields { return testbed.Fields{"url": destination(i)} },
	); err != nil {
		return err
	}
	codes := make([]string, len(b.links))
	for i, l := range b.links {
		codes[i] = l.Code
	}
	if b.even, err = b.writeVisits("even", codes); err != nil {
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
