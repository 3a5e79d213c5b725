package edge

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/edgelink/edgelink/edge/internal/nginx"
	"github.com/edgelink/edgelink/edge/internal/serve"
	"github.com/edgelink/edgelink/edge/internal/spool"
	"github.com/edgelink/edgelink/internal/httpserver"
)

const spoolFolder, nginxFolder = "spool", "nginx"

// A front is how visitors reach the agent: through nginx, or straight.
type front struct {
	addr string
	ln   net.Listener
	log  *slog.Logger
	// Both are nil without nginx.
	nginx *nginx.Process
	dict  *nginx.Dict
}

func openFront(ctx context.Context, cfg Config, dir *folder) (*front, error) {
	if !cfg.Nginx {
		if err := nginx.StopLeftover(dir.path(nginxFolder), cfg.Log); err != nil {
			return nil, err
		}
		ln, err := new(net.ListenConfig).Listen(ctx, "tcp", cfg.Listen)
		if err != nil {
			return nil, fmt.Errorf("open the public port: %w", err)
		}
		return &front{addr: ln.Addr().String(), ln: ln, log: cfg.Log}, nil
	}

	addr, err := net.ResolveTCPAddr("tcp", cfg.Listen)
	if err != nil {
		return nil, fmt.Errorf("open the public port: %w", err)
	}
	if addr.Port == 0 {
		return nil, errors.New("nginx cannot choose a port; name one")
	}
	headers := cfg.headers()
	process, err := nginx.Prepare(ctx, nginx.Config{
		Dir: dir.path(nginxFolder), Binary: cfg.NginxBinary, Listen: addr, Workers: cfg.NginxWorkers,
		HotLinks: cfg.HotLinks, DebugHeaders: cfg.DebugHeaders, LoggedHeaders: headers[:],
		AccessLog: filepath.Join("..", spoolFolder, spool.Current), Unavailable: serve.Unavailable(), Log: cfg.Log,
	})
	if err != nil {
		return nil, err
	}
	ln, err := process.Listen(ctx)
	if err != nil {
		return nil, errors.Join(err, process.Close())
	}
	return &front{addr: addr.String(), ln: ln, log: cfg.Log, nginx: process, dict: process.Dict()}, nil
}

func (f *front) start(ctx context.Context) error {
	if f.nginx == nil {
		return nil
	}
	return f.nginx.Start(ctx)
}

func (f *front) reopenLog() {
	if f.nginx != nil {
		f.nginx.Reopen()
	}
}

// serve answers until ctx ends. nginx stops first, as its last requests need
// the agent.
func (f *front) serve(ctx context.Context, handler http.Handler) error {
	if f.nginx == nil {
		return httpserver.Serve(ctx, f.ln, handler, f.log)
	}
	behind, stop := context.WithCancel(context.WithoutCancel(ctx))
	agent, ctx := errgroup.WithContext(ctx)
	agent.Go(func() error { return httpserver.Serve(behind, f.ln, handler, f.log) })
	f.nginx.Run(ctx)
	f.nginx.Stop()
	stop()
	return agent.Wait()
}

func (f *front) close() {
	_ = f.ln.Close() // serving has closed it, unless the start failed
	if f.nginx != nil {
		f.dict.Close()
		_ = f.nginx.Close()
	}
}
