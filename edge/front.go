package edge

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/edgelink/edgelink/edge/internal/nginx"
	"github.com/edgelink/edgelink/edge/internal/serve"
	"github.com/edgelink/edgelink/edge/internal/spool"
	"github.com/edgelink/edgelink/edge/internal/upstream"
	"github.com/edgelink/edgelink/internal/certs"
	"github.com/edgelink/edgelink/internal/httpserver"
)

const spoolFolder, nginxFolder = "spool", "nginx"

// A front is how visitors reach the agent: through nginx, or straight.
type front struct {
	addr      string
	listeners []net.Listener
	log       *slog.Logger
	// certificates is nil without TLS.
	certificates *certs.Folder
	// Both are nil without nginx.
	nginx *nginx.Process
	dict  *nginx.Dict
}

// open may leave something to close after an error.
func (f *front) open(ctx context.Context, cfg Config, dir *folder) (err error) {
	f.log = cfg.Log
	if cfg.TLSListen != "" {
		if f.certificates, err = certs.Open(cfg.TLSDir); err != nil {
			return err
		}
	}
	if cfg.Nginx {
		return f.openNginx(ctx, cfg, dir)
	}
	if err := nginx.StopLeftover(dir.path(nginxFolder), cfg.Log); err != nil {
		return err
	}
	plain, err := new(net.ListenConfig).Listen(ctx, "tcp", cfg.Listen)
	if err != nil {
		return fmt.Errorf("open the public port: %w", err)
	}
	f.addr = plain.Addr().String()
	f.listeners = []net.Listener{plain}
	if f.certificates != nil {
		secure, err := new(net.ListenConfig).Listen(ctx, "tcp", cfg.TLSListen)
		if err != nil {
			return fmt.Errorf("open the public port for TLS: %w", err)
		}
		f.listeners = append(f.listeners, f.certificates.Listener(secure))
	}
	return nil
}

func (f *front) openNginx(ctx context.Context, cfg Config, dir *folder) error {
	plain, err := nginxAddr(cfg.Listen)
	secure, secureErr := nginxAddr(cfg.TLSListen)
	if err := errors.Join(err, secureErr); err != nil {
		return err
	}
	headers := cfg.headers()
	process, err := nginx.Prepare(ctx, nginx.Config{
		Dir: dir.path(
			nginxFolder,
		),
		Binary:        cfg.NginxBinary,
		Listen:        plain,
		ListenTLS:     secure,
		Workers:       cfg.NginxWorkers,
		User:          cfg.NginxUser,
		HotLinks:      cfg.HotLinks,
		DebugHeaders:  cfg.DebugHeaders,
		LoggedHeaders: headers[:],
		AccessLog:     filepath.Join("..", spoolFolder, spool.Current),
		Unavailable:   serve.Unavailable(),
		Log:           cfg.Log,
	})
	if err != nil {
		return err
	}
	f.addr = plain.String()
	f.nginx = process
	f.dict = process.Dict()
	if f.certificates != nil {
		if err := process.SetCertificates(f.certificates.Set()); err != nil {
			return fmt.Errorf("give nginx the certificates: %w", err)
		}
	}
	ln, err := process.Listen(ctx)
	if err == nil {
		f.listeners = []net.Listener{ln}
	}
	return err
}

// nginxAddr returns nil for no address.
func nginxAddr(listen string) (*net.TCPAddr, error) {
	if listen == "" {
		return nil, nil
	}
	addr, err := net.ResolveTCPAddr("tcp", listen)
	if err != nil {
		return nil, fmt.Errorf("open the public port: %w", err)
	}
	if addr.Port == 0 {
		return nil, errors.New("nginx cannot choose a port; name one")
	}
	return addr, nil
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

// renew keeps the certificates up with their files until ctx ends.
func (f *front) renew(ctx context.Context) {
	switch {
	case f.certificates == nil:
	case f.nginx == nil:
		f.certificates.Watch(ctx, f.log, nil)
	default:
		f.certificates.Watch(ctx, f.log, f.nginx.SetCertificates)
	}
}

// serve answers until ctx ends.
func (f *front) serve(ctx context.Context, handler http.Handler) error {
	if f.nginx != nil {
		f.serveNginx(ctx, handler)
		return nil
	}
	ports, ctx := errgroup.WithContext(ctx)
	for _, ln := range f.listeners {
		ports.Go(func() error { return httpserver.Serve(ctx, ln, handler, f.log) })
	}
	return ports.Wait()
}

// serveNginx stops nginx first, as its last requests need the agent.
func (f *front) serveNginx(ctx context.Context, handler http.Handler) {
	behind, stop := context.WithCancel(context.WithoutCancel(ctx))
	var agent sync.WaitGroup
	agent.Go(func() { upstream.Serve(behind, f.listeners[0], handler, f.log) })
	f.nginx.Run(ctx)
	f.nginx.Stop()
	stop()
	agent.Wait()
}

func (f *front) close() {
	for _, ln := range f.listeners {
		_ = ln.Close() // serving has closed it, unless the start failed
	}
	if f.nginx != nil {
		f.dict.Close()
		_ = f.nginx.Close()
	}
}
