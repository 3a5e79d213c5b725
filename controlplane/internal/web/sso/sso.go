// Package sso signs users in at an OpenID Connect provider, using the authorization code flow with PKCE.
package sso

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/internal/problem"
)

const timeout = 10 * time.Second

// Config identifies a provider, and this installation as the provider's client.
type Config struct {
	Issuer       string
	ClientID     string
	ClientSecret string
	RedirectURL  string
}

// A Provider is an OpenID Connect provider. Its configuration is fetched on first use, so that the server can start
// while the provider is down.
type Provider struct {
	cfg        Config
	client     *http.Client
	discovered atomic.Pointer[oidc.Provider]
}

// New returns a Provider without contacting it.
func New(cfg Config) *Provider { return &Provider{cfg: cfg, client: &http.Client{Timeout: timeout}} }

// An Attempt holds the secrets of one sign-in, which the browser keeps until it returns from the provider.
type Attempt struct{ State, Nonce, Verifier string }

// Begin starts a sign-in, and returns the provider's URL to send the browser to.
func (p *Provider) Begin(ctx context.Context) (string, Attempt, error) {
	_, oauth, err := p.discover(oidc.ClientContext(ctx, p.client))
	if err != nil {
		return "", Attempt{}, err
	}
	a := Attempt{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier()}
	return oauth.AuthCodeURL(a.State, oidc.Nonce(a.Nonce), oauth2.S256ChallengeOption(a.Verifier)), a, nil
}

// Finish completes a sign-in with the query that the browser returned with, and returns the user's identity.
func (p *Provider) Finish(ctx context.Context, a Attempt, query url.Values) (accounts.Identity, error) {
	if a.State == "" || query.Get("state") != a.State {
		return accounts.Identity{}, failed("the sign-in was begun in another browser, or too long ago")
	}
	if code := query.Get("error"); code != "" {
		return accounts.Identity{}, failed("the provider says %.100s", code)
	}
	ctx = oidc.ClientContext(ctx, p.client)
	provider, oauth, err := p.discover(ctx)
	if err != nil {
		return accounts.Identity{}, err
	}
	token, err := oauth.Exchange(ctx, query.Get("code"), oauth2.VerifierOption(a.Verifier))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// Only the code is shown, because the error's text may repeat the request and its secrets.
		code := cmp.Or(refusal.ErrorCode, refusal.Response.Status)
		return accounts.Identity{}, failed("the provider says %.100s", code)
	}
	if err != nil {
		return accounts.Identity{}, failed("%v", err)
	}
	raw, _ := token.Extra("id_token").(string)
	id, err := provider.Verifier(&oidc.Config{ClientID: p.cfg.ClientID}).Verify(ctx, raw)
	if err != nil {
		return accounts.Identity{}, failed("%v", err)
	}
	if id.Nonce != a.Nonce {
		return accounts.Identity{}, failed("the ID token is from another sign-in")
	}
	user, err := readClaims(ctx, provider, token, id)
	if err != nil {
		return accounts.Identity{}, failed("its claims cannot be read")
	}
	return accounts.Identity{
		Issuer:   id.Issuer,
		Subject:  id.Subject,
		Email:    user.Email,
		Name:     user.Name,
		Verified: fmt.Sprint(user.Verified) == "true",
	}, nil
}

// claims holds what a provider says about a user.
type claims struct {
	Email string
	Name  string
	// Verified is a boolean, but some providers send it as a string.
	Verified any `json:"email_verified"`
}

// readClaims reads the ID token's claims. The standard lets an ID token omit the email address, in which case the
// claims come from the provider's UserInfo endpoint.
func readClaims(ctx context.Context, provider *oidc.Provider, token *oauth2.Token, id *oidc.IDToken) (claims, error) {
	var user claims
	if err := id.Claims(&user); err != nil {
		return claims{}, err
	}
	if user.Email != "" || provider.UserInfoEndpoint() == "" {
		return user, nil
	}
	info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(token))
	if err != nil {
		return claims{}, err
	}
	if info.Subject != id.Subject {
		return user, nil
	}
	err = info.Claims(&user)
	return user, err
}

// discover returns the provider's configuration, which it fetches on first use and then caches.
func (p *Provider) discover(ctx context.Context) (*oidc.Provider, *oauth2.Config, error) {
	provider := p.discovered.Load()
	if provider == nil {
		var err error
		provider, err = oidc.NewProvider(ctx, p.cfg.Issuer)
		if err != nil {
			return nil, nil, failed("the provider's configuration cannot be read: %.200v", err)
		}
		p.discovered.Store(provider)
	}
	return provider, &oauth2.Config{
		ClientID:     p.cfg.ClientID,
		ClientSecret: p.cfg.ClientSecret,
		RedirectURL:  p.cfg.RedirectURL,
		Endpoint:     provider.Endpoint(),
		Scopes:       []string{oidc.ScopeOpenID, "email", "profile"},
	}, nil
}

func failed(format string, args ...any) error {
	cause := problem.Textf(format, args...)
	return problem.New(http.StatusBadRequest, "sso_failed", "single sign-on has failed: %s", cause)
}
