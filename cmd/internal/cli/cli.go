// Package cli owns what edgelink and edgelink-edge share: their common flags, reading settings from variables and
// files, setting up the log, and handling signals.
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

	"github.com/edgelink/edgelink/cmd/internal/advice"
)

// minThreads is the lowest default for GOMAXPROCS. With one thread per core on a small machine, a takedown queues
// behind click processing at each hop. With spare threads, the kernel runs the thread that has just woken first.
const minThreads = 4

// Common holds the flags that every command has.
type Common struct {
	LogLevel  slog.Level       `default:"info" placeholder:"LEVEL" help:"The lowest level to log: debug, info, warn or error."`
	LogFormat string           `default:"text" enum:"text,json" help:"The format of the log: text or json."`
	Version   kong.VersionFlag `env:"-" help:"Print the version."`
	Reference referenceFlag    `env:"-" hidden:""`
}

// Parser returns a parser that fills grammar from flags, EDGELINK_* variables and the files that EDGELINK_*_FILE
// variables name.
func Parser(name, description string, grammar any, options ...kong.Option) *kong.Kong {
	return kong.Must(grammar, append([]kong.Option{
		kong.Name(name),
		kong.Description(description),
		kong.DefaultEnvars("EDGELINK"),
		kong.Vars{"version": release.Version()},
		kong.Resolvers(kong.ResolverFunc(resolveFromFile)),
		kong.ConfigureHelp(kong.HelpOptions{NoExpandSubcommands: true, Compact: true}),
	}, options...)...)
}

type repeatedFlagError string

func (e repeatedFlagError) Error() string {
	return "--" + string(e) + " is given more than once, and takes one value"
}

// ExitCode returns the code that kong uses for any other invalid command line.
func (repeatedFlagError) ExitCode() int { return 80 }

// refuseRepeatedFlags returns an error if a flag other than a list is given twice, where kong would silently keep the
// last value. Servers are exempt, because systemd units and container images override a flag by repeating it. A server
// is a command with the tag "server", or a program without commands.
func refuseRepeatedFlags(parsed *kong.Context) error {
	command := parsed.Selected()
	if command == nil || command.Tag.Has("server") {
		return nil
	}
	seen := map[*kong.Flag]bool{}
	for _, given := range parsed.Path {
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

// Main parses the command line into a grammar that embeds common, and calls the selected command's Run with a context
// and a logger. The first interrupt cancels the context, and a second one ends the program.
func Main(parser *kong.Kong, common *Common) {
	command, err := parser.Parse(os.Args[1:])
	if err == nil {
		err = refuseRepeatedFlags(command)
	}
	if err != nil {
		parser.FatalIfErrorf(fmt.Errorf("%w; see --help", err))
	}

	options := &slog.HandlerOptions{Level: common.LogLevel, ReplaceAttr: addAdvice}
	log := slog.New(slog.NewTextHandler(os.Stderr, options))
	if common.LogFormat == "json" {
		log = slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	redis.SetLogger(redisLog{log})
	if os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) < minThreads {
		runtime.GOMAXPROCS(minThreads)
	}

	stopOn := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // Closing the terminal must not leave nginx running.
		stopOn = append(stopOn, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), stopOn...)
	context.AfterFunc(ctx, stop)
	command.BindTo(ctx, (*context.Context)(nil))
	command.FatalIfErrorf(advice.Wrap(command.Run(log)))
}

// addAdvice adds the command line's advice to an error that is logged, because only operators read the log.
func addAdvice(_ []string, attr slog.Attr) slog.Attr {
	if err, isError := attr.Value.Any().(error); isError {
		return slog.Any(attr.Key, advice.Wrap(err))
	}
	return attr
}

// redisLog logs the Redis client's messages at debug level, because the client's callers already report its failures.
type redisLog struct{ *slog.Logger }

func (l redisLog) Printf(ctx context.Context, format string, args ...any) {
	l.DebugContext(ctx, fmt.Sprintf(format, args...))
}
