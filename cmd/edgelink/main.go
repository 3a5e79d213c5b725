// Command edgelink runs a control plane, alone or with an edge in one process,
// and is the client of its API.
package main

import (
	"os"

	"github.com/alecthomas/kong"
	"github.com/posener/complete"
	"github.com/willabides/kongplete"
	_ "modernc.org/sqlite" // the database when there is no MySQL

	"github.com/edgelink/edgelink/cmd/internal/cli"
	"github.com/edgelink/edgelink/cmd/internal/client"
)

func main() {
	var grammar struct {
		Serve      serveCommand   `cmd:"" server:"" group:"Servers" help:"Run a control plane and one edge. Needs no other server."`
		Control    controlCommand `cmd:"" server:"" group:"Servers" help:"Run a control plane for edges that run elsewhere."`
		RecoverKey recoverCommand `cmd:"" group:"Servers" help:"On the server, replace a lost admin key and print the new one."`
		Backup     backupCommand  `cmd:"" group:"Servers" help:"Copy the whole database to a file, while it is in use."`
		Restore    restoreCommand `cmd:"" group:"Servers" help:"Go back to a backup, and have the edges drop what it does not hold."`
		Migrate    migrateCommand `cmd:"" group:"Servers" help:"Bring the database's schema up to date, as a control plane does when it starts."`
		client.Commands
		Completion completionCommand `cmd:"" group:"Admin" help:"Print what makes a shell complete these commands."`
		cli.Common
	}
	parser := cli.Parser("edgelink", "A link shortener that answers at the edge.", &grammar,
		kong.PostBuild(dropClientVariables), kong.Exit(func(code int) {
			if code == kongUsage {
				code = client.ExitUsage
			}
			os.Exit(code)
		}))
	kongplete.Complete(parser, kongplete.WithPredictor("file", complete.PredictFiles("*")))
	cli.Main(parser, &grammar.Common)
}

// kongUsage is the code with which kong leaves after a bad command line.
const kongUsage = 80

// dropClientVariables leaves a client's command only those that it names itself.
func dropClientVariables(k *kong.Kong) error {
	for _, command := range k.Model.Leaves(false) {
		for _, flag := range command.Flags {
			if command.ClosestGroup().Key != "Servers" && !flag.Tag.Has("env") {
				flag.Envs = nil
				flag.Tag.Envs = nil
			}
		}
	}
	return nil
}
