// Command stack runs the whole of Edgelink on loopback, for "make stack".
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/edgelink/edgelink/internal/testbed"
)

type settings struct {
	Data        string `default:".data/stack" help:"Folder for all state and logs."`
	Listen      string `default:"127.0.0.1:8080" help:"Address of the first edge."`
	ListenTwo   string `default:"127.0.0.1:8082" help:"Address of the second edge."`
	AdminListen string `default:"127.0.0.1:8081" help:"Address of the API and the console."`
}

func main() {
	var s settings
	command := kong.Parse(&s, kong.DefaultEnvars("EDGELINK"))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := s.run(ctx)
	stop()
	command.FatalIfErrorf(err)
}

func (s settings) run(ctx context.Context) error {
	fmt.Println("Building and starting…")
	bin, err := testbed.Build(ctx)
	if err != nil {
		return err
	}
	bed, err := testbed.Open(s.Data, bin)
	if err != nil {
		return err
	}
	defer bed.Close()
	stack, err := bed.StartStack(ctx)
	if err != nil {
		return err
	}
	control, err := stack.StartControl(ctx, "control", s.AdminListen, "--domain", "http://"+s.Listen)
	if err != nil {
		return err
	}
	var edges []*testbed.Edge
	for i, addr := range []string{s.Listen, s.ListenTwo} {
		e, err := stack.StartEdge(ctx, fmt.Sprint("edge-", i+1), addr, "--debug-headers", "--nginx-workers=1")
		if err != nil {
			return err
		}
		edges = append(edges, e)
	}

	fmt.Printf(`
Edgelink is running, on MariaDB, Redis and NATS.

  Edge 1     %[1]s   status: %[2]s/status
  Edge 2     %[3]s   status: %[4]s/status
  Console    %[5]s
  API        %[5]s/api/v1
  Admin key  %[6]s   (also the bearer token for /status and /metrics)
  Logs       %[7]s

Shorten a link:

  curl %[5]s/api/v1/links -H "Authorization: Bearer %[6]s" -d '{"url": "https://example.com/hello"}'

Ctrl-C stops everything.
`, edges[0].URL, edges[0].AdminURL, edges[1].URL, edges[1].AdminURL, control.URL, control.Key, s.Data)
	if link := control.SetupURL(); link != "" {
		fmt.Printf("\nMake your account, within an hour:\n\n  %s\n", link)
	}
	<-ctx.Done()
	fmt.Println("\nStopping…")
	return nil
}
