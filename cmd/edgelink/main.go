// Command edgelink runs a control plane, alone or with an edge in one process,
// and is the client of its API.
package main

import (
	_ "modernc.org/sqlite" // the database when there is no MySQL

	"github.com/edgelink/edgelink/cmd/internal/cli"
)

func main() {
	var grammar struct {
		Serve   serveCommand   `cmd:"" help:"Run a control plane and one edge. Needs no other server."`
		Control controlCommand `cmd:"" help:"Run a control plane for edges that run elsewhere."`
		Clicks  clicksCommand  `cmd:"" help:"Export or follow the single clicks that a server still holds."`
		cli.Common
	}
	cli.Main("edgelink", "A link shortener that answers at the edge.", &grammar, &grammar.Common)
}
