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

	"github.com/edgelink/edgelink/edge/internal/barepercent"
	"github.com/edgelink/edgelink/edge/internal/nginx"
	"github.com/edgelink/edgelink/edge/internal/serve"
	"github.com/edgelink/edgelink/edge/internal/spool"
	"github.com/edgelink/edgelink/edge/internal/upstream"
	"github.com/edgelink/edgelink/internal/certs"
	"github.com/edgelink/edgelink/internal/httpserver"
)

// These folders are inside the data folder.
const (
	spoolFolder = "spool"
	nginxFolder = "nginx"
	storeFolder = "store"
)

// A frontend is how visitors reach the agent: through nginx, or directly on the agent's own listeners.
type frontend struct {
	addr      string
	listeners []net.Listener
	log       *slog.Logger
	// certificates is nil without TLS.
	certificates *certs.Folder
	// nginx and dict are nil without nginx.
	nginx *nginx.Process
	dict  *nginx.Dict
}

// open prepares nginx or opens the public ports. The caller must call close, also after an error.
func (f *frontend) open(ctx context.Context, cfg Config, dir *dataFolder) (err error) {
	f.log = cfg.Log
	if cfg.TLSListen != "" {
		f.certificates, err = certs.Open(cfg.TLSDir)
		if err != nil {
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
	f.listeners = []net.Listener{barepercent.Listener(plain)}
	if f.certificates != nil {
		secure, err := new(net.ListenConfig).Listen(ctx, "tcp", cfg.TLSListen)
		if err != nil {
			return fmt.Errorf("open the public port for TLS: %w", err)
		}
		f.listeners = append(f.listeners, f.certificates.Listener(secure))
	}
	return nil
}

func (f *frontend) openNginx(ctx context.Context, cfg Config, dir *dataFolder) error {
	plain, err := nginxAddr(cfg.Listen)
	secure, secureErr := nginxAddr(cfg.TLSListen)
	if err := errors.Join(err, secureErr); err != nil {
		return err
	}
	headers := cfg.headers()
	process, err := nginx.Prepare(ctx, nginx.Config{
		Dir:           dir.path(nginxFolder),
		Binary:        cfg.NginxBinary,
		Listen:        plain,
		ListenTLS:     secure,
		Workers:       cfg.NginxWorkers,
		User:          cfg.NginxUser,
		DebugHeaders:  cfg.DebugHeaders,
		LoggedHeaders: headers[:],
		AccessLog:     filepath.Join("..", spoolFolder, spool.Current),
		StoreDir:      filepath.Join("..", storeFolder),
		ClientHeader:  cfg.ClientHeader,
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
	if err != nil {
		return err
	}
	f.listeners = []net.Listener{ln}
	return nil
}

// nginxAddr resolves a listen address for nginx. It returns nil if the address is empty.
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

func (f *frontend) start(ctx context.Context) error {
	if f.nginx == nil {
		return nil
	}
	return f.nginx.Start(ctx)
}

func (f *frontend) reopenLog() {
	if f.nginx != nil {
		f.nginx.Reopen()
	}
}

// watchCertificates reloads the certificates when their files change, until ctx ends.
func (f *frontend) watchCertificates(ctx context.Context) {
	switch {
	case f.certificates == nil:
	case f.nginx == nil:
		f.certificates.Watch(ctx, f.log, nil)
	default:
		f.certificates.Watch(ctx, f.log, f.nginx.SetCertificates)
	}
}

// serve answers visitors until ctx ends.
func (f *frontend) serve(ctx context.Context, handler http.Handler) error {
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

// serveNginx stops nginx before the server behind it, because nginx's last requests need the agent.
func (f *frontend) serveNginx(ctx context.Context, handler http.Handler) {
	upstreamCtx, stop := context.WithCancel(context.WithoutCancel(ctx))
	var agent sync.WaitGroup
	agent.Go(func() { upstream.Serve(upstreamCtx, f.listeners[0], handler, f.log) })
	f.nginx.Run(ctx)
	f.nginx.Stop()
	stop()
	agent.Wait()
}

func (f *frontend) close() {
	for _, ln := range f.listeners {
		_ = ln.Close() // The server has closed it already, unless the start failed.
	}
	if f.nginx != nil {
		f.dict.Close()
		_ = f.nginx.Close()
	}
}
