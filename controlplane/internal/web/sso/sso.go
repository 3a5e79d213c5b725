// Package sso signs users in at an OpenID Connect provider, by the code flow with PKCE.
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

// Config names a provider, and this installation as its client.
type Config struct{ Issuer, ClientID, ClientSecret, RedirectURL string }

// A Provider is asked for its configuration when it is first needed, so that a server
// starts without it.
type Provider struct {
	cfg    Config
	client *http.Client
	found  atomic.Pointer[oidc.Provider]
}

// New returns the provider.
func New(cfg Config) *Provider { return &Provider{cfg: cfg, client: &http.Client{Timeout: timeout}} }

// An Attempt is one sign-in's secrets, which its browser keeps meanwhile.
type Attempt struct{ State, Nonce, Verifier string }

// Begin returns the address to send a browser to.
func (p *Provider) Begin(ctx context.Context) (string, Attempt, error) {
	_, oauth, err := p.discover(oidc.ClientContext(ctx, p.client))
	if err != nil {
		return "", Attempt{}, err
	}
	a := Attempt{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier()}
	return oauth.AuthCodeURL(a.State, oidc.Nonce(a.Nonce), oauth2.S256ChallengeOption(a.Verifier)), a, nil
}

// Finish takes the query that the browser has come back with.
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
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok { // whose text may repeat the request
		return accounts.Identity{}, failed(
			"the provider says %.100s",
			cmp.Or(refusal.ErrorCode, refusal.Response.Status),
		)
	} else if err != nil {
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
	return identify(ctx, provider, token, id)
}

// identify asks for the address where the ID token has none, as the standard allows.
func identify(
	ctx context.Context,
	provider *oidc.Provider,
	token *oauth2.Token,
	id *oidc.IDToken,
) (accounts.Identity, error) {
	var claims struct {
		Email, Name string
		Verified    any `json:"email_verified"` // some providers write it as text
	}
	err := id.Claims(&claims)
	if err == nil && claims.Email == "" && provider.UserInfoEndpoint() != "" {
		var info *oidc.UserInfo
		if info, err = provider.UserInfo(
			ctx,
			oauth2.StaticTokenSource(token),
		); err == nil &&
			info.Subject == id.Subject {
			err = info.Claims(&claims)
		}
	}
	if err != nil {
		return accounts.Identity{}, failed("its claims cannot be read")
	}
	return accounts.Identity{
		Issuer:   id.Issuer,
		Subject:  id.Subject,
		Email:    claims.Email,
		Name:     claims.Name,
		Verified: fmt.Sprint(claims.Verified) == "true",
	}, nil
}

func (p *Provider) discover(ctx context.Context) (provider *oidc.Provider, _ *oauth2.Config, err error) {
	if provider = p.found.Load(); provider == nil {
		if provider, err = oidc.NewProvider(ctx, p.cfg.Issuer); err != nil {
			return nil, nil, failed("the provider's configuration cannot be read: %.200v", err)
		}
		p.found.Store(provider)
	}
	return provider, &oauth2.Config{
		ClientID: p.cfg.ClientID, ClientSecret: p.cfg.ClientSecret, RedirectURL: p.cfg.RedirectURL,
		Endpoint: provider.Endpoint(), Scopes: []string{oidc.ScopeOpenID, "email", "profile"},
	}, nil
}

func failed(format string, args ...any) error {
	return problem.New(
		http.StatusBadRequest,
		"sso_failed",
		"single sign-on has failed: %s",
		problem.Textf(format, args...),
	)
}
