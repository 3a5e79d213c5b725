package controlplane

import (
	"context"
	"net/http"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/edgesync/gateway"
	"github.com/edgelink/edgelink/controlplane/internal/health"
	"github.com/edgelink/edgelink/controlplane/internal/web/api"
	"github.com/edgelink/edgelink/controlplane/internal/web/captcha"
	"github.com/edgelink/edgelink/controlplane/internal/web/console"
	"github.com/edgelink/edgelink/controlplane/internal/web/signin"
	"github.com/edgelink/edgelink/controlplane/internal/web/sso"
	"github.com/edgelink/edgelink/internal/gatewayapi"
)

// newHandler returns the handler of the admin port. Event streams end when ctx does.
func (p *plane) newHandler(ctx context.Context) (http.Handler, error) {
	pages, err := p.newConsole(ctx)
	if err != nil {
		return nil, err
	}
	monitor := p.newHealthMonitor()
	routes := &api.API{
		Services:      p.Services,
		Clicks:        p.clickFeed,
		CDNLogs:       p.cdnLogs,
		Health:        monitor,
		Metrics:       monitor.NewMetrics(p.cfg.MoreMetrics),
		MetricsToken:  p.cfg.MetricsToken,
		Proxies:       p.cfg.proxies,
		ClientHeader:  p.cfg.ClientHeader,
		Gate:          p.newSignInGate().Handler(),
		ServerContext: ctx,
		Log:           p.cfg.Log,
	}
	handler, err := p.withGateway(ctx, routes.Handler(pages.Handler))
	return p.refuseOnNewerSchema(handler), err
}

// withGateway serves the joined edges under their prefix, and leaves all other paths to next.
func (p *plane) withGateway(ctx context.Context, next http.Handler) (http.Handler, error) {
	edges, err := gateway.Open(ctx, gateway.Config{
		DB:      p.db,
		Changes: p.changes,
		Edges:   p.JoinTokens,
		NATS:    p.nats,
		Limiter: p.limiter,
		Log:     p.cfg.Log,
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, gatewayapi.Prefix) {
			edges.ServeHTTP(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	}), err
}

func (p *plane) newConsole(ctx context.Context) (*console.Console, error) {
	captchas, err := captcha.Open(ctx, p.db, p.limiter)
	if err != nil {
		return nil, err
	}
	p.addJobs(captchas.Job())

	pages := &console.Console{
		Services: p.Services,
		Captcha:  captchas,
		Proxies:  p.cfg.proxies,
		URL:      p.cfg.AdminURL,
		Secure:   p.usesHTTPS(),
		Log:      p.cfg.Log,
	}
	if p.cfg.OIDCIssuer != "" {
		pages.SSO = sso.New(sso.Config{
			Issuer:       p.cfg.OIDCIssuer,
			ClientID:     p.cfg.OIDCClientID,
			ClientSecret: p.cfg.OIDCClientSecret,
			RedirectURL:  p.url + console.CallbackPath,
		})
	}
	return pages, nil
}

func (p *plane) newSignInGate() *signin.Gate {
	gate := &signin.Gate{Accounts: p.Accounts, Links: p.Links, DB: p.db, Secure: p.usesHTTPS(), Log: p.cfg.Log}
	if p.cfg.OIDCIssuer != "" {
		gate.SingleSignOn = console.SingleSignOnPath
	}
	return gate
}

func (p *plane) newHealthMonitor() *health.Monitor {
	return &health.Monitor{
		DB:       p.db,
		Redis:    p.redis,
		NATS:     p.nats,
		Registry: p.Registry,
		Receipts: p.Receipts,
		Codes:    p.codes,
		Links:    p.Links,
		Stream:   p.stream,
		Purger:   p.Purger,
		AdminURL: p.url,
		Proxies:  p.cfg.proxies,
	}
}

// usesHTTPS reports whether browsers reach the admin port by HTTPS.
func (p *plane) usesHTTPS() bool { return strings.HasPrefix(p.url, "https:") }
