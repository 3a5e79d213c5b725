// Command bench measures Edgelink beside its baselines, with the servers on one core and the load generator on
// another. It owns the scenarios and their load generators. docs/performance.md describes the method.
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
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
	serverCore  = "0"
	loadCore    = "1"
	hotLinks    = 10_000
	connections = 64
	// timeLimit ends a run that has gone wrong.
	timeLimit = 5 * time.Hour
	// defaultScenarios run when --only is not given. Together with the set-up they must take under 15 minutes.
	defaultScenarios = "redirects,disables,creates,limits"
	// allScenarios is the value of --only that selects every scenario.
	allScenarios = "all"
)

type settings struct {
	Only   []string      `enum:"${scenarios}" default:"${defaults}" help:"The scenarios to run, of: ${enum}. The default is ${default}. Running all takes hours."`
	Rounds int           `default:"4" help:"How many times each comparison is repeated."`
	Links  int           `default:"1000000" help:"The number of links in scenarios that need a large database."`
	Clicks int           `default:"100000000" help:"The number of clicks in the history scenario."`
	Soak   time.Duration `default:"20m" help:"The length of the soak scenario."`
	Chart  string        `default:".tools/bench.svg" type:"path" help:"Where to write the chart of CPU per request."`
}

// A scenario is one named benchmark.
type scenario struct {
	name string
	run  func(*bench, context.Context) error
}

// scenarios lists the scenarios in the order in which they run. They share one stack.
var scenarios = []scenario{
	{"redirects", (*bench).redirects},
	{"viral", withoutStore((*bench).viral)},
	{"clicks", (*bench).clicks},
	{"disables", (*bench).disables},
	{"fleet", (*bench).fleet},
	{"creates", (*bench).creates},
	{"feeds", (*bench).feeds},
	{"imports", (*bench).imports},
	{"scale", (*bench).scale},
	{"scan", (*bench).scan},
	{"store", (*bench).store},
	{"distant", (*bench).distant},
	{"replays", (*bench).replays},
	{"blast", withoutStore((*bench).blast)},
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

// flagVars returns the values of the variables in the struct tags of settings.
func flagVars() kong.Vars {
	names := []string{allScenarios}
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	return kong.Vars{"scenarios": strings.Join(names, ","), "defaults": defaultScenarios}
}

// selectedScenarios returns the scenarios that --only asks for, in the order in which they run.
func (s settings) selectedScenarios() []scenario {
	if slices.Contains(s.Only, allScenarios) {
		return scenarios
	}
	return slices.DeleteFunc(slices.Clone(scenarios), func(c scenario) bool { return !slices.Contains(s.Only, c.name) })
}

// A bench is the stack under measurement, with the links and visitors that the scenarios share.
type bench struct {
	settings
	*testbed.Stack
	control *testbed.Control
	// The first edge is configured as in production. The second names the answering cache tier in a header.
	edges []*testbed.Edge
	// edgeFlags are given to every edge.
	edgeFlags []string
	db        *sql.DB
	profiles  []profile
	// links holds the hot links.
	links []testbed.Link
	// coldLinks holds the large set of cold links. It is nil until a scenario needs it.
	coldLinks []testbed.Link
	// zipf and even are the paths of wrk's files of visits to the hot links, in a Zipf and a uniform distribution.
	zipf, even string
	// ceiling is started when it is first needed.
	ceiling *design
	// comparisons holds the comparisons so far, for the chart.
	comparisons []comparison
}

func main() {
	var s settings
	command := kong.Parse(&s, flagVars())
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
	b := &bench{settings: s, profiles: newProfiles()}
	defer b.close()
	if err := pin(ctx, os.Getpid(), loadCore); err != nil {
		return err
	}
	if err := b.start(ctx, bin); err != nil {
		return err
	}
	for _, scenario := range s.selectedScenarios() {
		if err := scenario.run(b, ctx); err != nil {
			return fmt.Errorf("%s: %w", scenario.name, err)
		}
	}
	if len(b.comparisons) > 0 {
		fmt.Println("\nThe chart is in", s.Chart)
	}
	return nil
}

// pin binds all threads of a process to one core.
func pin(ctx context.Context, pid int, core string) error {
	out, err := exec.CommandContext(ctx, "taskset", "-a", "-c", "-p", core, strconv.Itoa(pid)).CombinedOutput()
	if err != nil {
		return fmt.Errorf("move to core %s: %w: %s", core, err, out)
	}
	return nil
}

func (b *bench) close() {
	if b.db != nil {
		_ = b.db.Close() // No write is pending on this connection.
	}
	if b.Stack != nil {
		b.Close()
		_ = os.RemoveAll(b.Dir) // Git ignores anything that is left.
	}
}

// start starts the backends, a control plane and two edges, and creates the hot links.
func (b *bench) start(ctx context.Context, bin string) error {
	// The data goes beside the binaries, because /tmp may be in memory, which would make commits look cheap.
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
	if err := b.writeProfiles(); err != nil {
		return err
	}
	if err := errors.Join(b.addEdge(ctx), b.addEdge(ctx, "--debug-headers")); err != nil {
		return err
	}
	b.links, err = b.control.CreateMany(ctx, hotLinks, func(i int) testbed.Fields {
		return testbed.Fields{"url": destination(i)}
	})
	if err != nil {
		return err
	}
	if b.even, err = b.writeVisits("even", codesOf(b.links)); err != nil {
		return err
	}
	b.zipf, err = b.writeVisits("zipf", zipfVisits(b.links))
	return err
}

func codesOf(links []testbed.Link) []string {
	codes := make([]string, len(links))
	for i, l := range links {
		codes[i] = l.Code
	}
	return codes
}

// createLink creates one link through the API.
func (b *bench) createLink(ctx context.Context, fields testbed.Fields) (testbed.Link, error) {
	return b.control.Link(ctx, http.MethodPost, "", fields)
}

func destination(i int) string {
	return fmt.Sprintf("https://example.com/campaigns/spring-sale?utm_source=sms&recipient=%07d", i)
}

// printFigure prints a figure beside its target. A missed target does not fail the run.
func printFigure(what, figure, target string, met bool) {
	word := "met"
	if !met {
		word = "MISSED"
	}
	fmt.Printf("  %s: %s (target %s: %s)\n", what, figure, target, word)
}
