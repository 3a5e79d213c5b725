// Command edgelink runs a control plane, either alone or with an edge in the same process. It also maintains the
// database, and is the command-line client of the API.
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
		Serve      serveCommand   `cmd:"" server:"" group:"Servers" help:"Run a control plane and one edge in one process. No other server is needed."`
		Control    controlCommand `cmd:"" server:"" group:"Servers" help:"Run a control plane for edges that run elsewhere."`
		RecoverKey recoverCommand `cmd:"" group:"Servers" help:"Replace a lost admin key, and print the new one. Run this on the server."`
		Backup     backupCommand  `cmd:"" group:"Servers" help:"Copy the whole database to a file. The servers can keep running."`
		Restore    restoreCommand `cmd:"" group:"Servers" help:"Restore a backup, and make the edges drop the links that the backup does not hold."`
		Migrate    migrateCommand `cmd:"" group:"Servers" help:"Bring the database's schema up to date, as a control plane does when it starts."`
		client.Commands
		Completion completionCommand `cmd:"" group:"Admin" help:"Print the shell code that enables tab completion."`
		cli.Common
	}
	parser := cli.Parser("edgelink", "A link shortener that answers at the edge.", &grammar,
		kong.PostBuild(dropClientVariables), kong.Exit(func(code int) {
			if code == kongExitUsage {
				code = client.ExitUsage
			}
			os.Exit(code)
		}))
	kongplete.Complete(parser, kongplete.WithPredictor("file", complete.PredictFiles("*")))
	cli.Main(parser, &grammar.Common)
}

// kongExitUsage is kong's exit code for an invalid command line.
const kongExitUsage = 80

// dropClientVariables removes the automatic EDGELINK_* variables from the flags of client commands. A flag keeps a
// variable that its env tag names.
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
