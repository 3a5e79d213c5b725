// Package cli is what the two programs share: how they read their settings,
// log, and stop.
package cli

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/alecthomas/kong"
	"github.com/redis/go-redis/v9"

	"github.com/edgelink/edgelink/internal/release"
)

// minThreads is for small machines. With one thread a core, a takedown waits at
// each hop behind work on clicks; the kernel lets a thread that wakes go first.
const minThreads = 4

// Common is the flags of every command.
type Common struct {
	LogLevel  slog.Level       `default:"info" placeholder:"LEVEL" help:"debug, info, warn or error."`
	LogFormat string           `default:"text" enum:"text,json" help:"text or json."`
	Version   kong.VersionFlag `env:"-" help:"Print the version."`
	Reference referenceFlag    `env:"-" hidden:""`
}

// Parser returns what fills a grammar from flags, EDGELINK_* variables and the files that those name.
func Parser(name, description string, grammar any, options ...kong.Option) *kong.Kong {
	return kong.Must(grammar, append([]kong.Option{
		kong.Name(
			name,
		),
		kong.Description(description),
		kong.DefaultEnvars("EDGELINK"),
		kong.Vars{"version": release.Version()},
		kong.Resolvers(kong.ResolverFunc(fromFile)),
		kong.ConfigureHelp(kong.HelpOptions{NoExpandSubcommands: true, Compact: true}),
	}, options...)...)
}

type repeatedFlagError string

func (e repeatedFlagError) Error() string {
	return "--" + string(e) + " is given more than once, and takes one value"
}

// ExitCode is the one with which kong leaves after any other bad command line.
func (repeatedFlagError) ExitCode() int { return 80 }

// refuseRepeatedFlags lets only a list be given more than once. Of any other flag, kong would keep the last value.
// A server keeps that rule, because units and images override a flag by adding it again. A server is a
// command with the tag "server", or a program without commands.
func refuseRepeatedFlags(line *kong.Context) error {
	if command := line.Selected(); command == nil || command.Tag.Has("server") {
		return nil
	}
	seen := map[*kong.Flag]bool{}
	for _, given := range line.Path {
		flag := given.Flag
		if flag == nil || flag.IsSlice() {
			continue
		}
		if seen[flag] {
			return repeatedFlagError(flag.Name)
		}
		seen[flag] = true
	}
	return nil
}

// Main parses the command line into a grammar that embeds common, and calls the
// chosen command's Run with a context and a logger. The first interrupt ends the
// context, and a second the program.
func Main(parser *kong.Kong, common *Common) {
	command, err := parser.Parse(os.Args[1:])
	if err == nil {
		err = refuseRepeatedFlags(command)
	}
	if err != nil {
		parser.FatalIfErrorf(fmt.Errorf("%w; see --help", err))
	}

	options := &slog.HandlerOptions{Level: common.LogLevel}
	log := slog.New(slog.NewTextHandler(os.Stderr, options))
	if common.LogFormat == "json" {
		log = slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	redis.SetLogger(redisLog{log})
	if os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) < minThreads {
		runtime.GOMAXPROCS(minThreads)
	}

	stopOn := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // closing the terminal must not leave nginx behind
		stopOn = append(stopOn, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), stopOn...)
	context.AfterFunc(ctx, stop)
	command.BindTo(ctx, (*context.Context)(nil))
	command.FatalIfErrorf(command.Run(log))
}

// redisLog quiets the Redis client, whose failures its callers report.
type redisLog struct{ *slog.Logger }

func (l redisLog) Printf(ctx context.Context, format string, args ...any) {
	l.DebugContext(ctx, fmt.Sprintf(format, args...))
}
