package serve_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/edge/internal/spool"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/wire"
)

// A siteOrigin gives every domain a site of the test's choice, and cannot be read if that is nil.
type siteOrigin struct {
	resolve.Origin
	site *link.Site
}

func (o siteOrigin) ReadSite(context.Context, int64) (link.Site, error) {
	if o.site == nil {
		return link.Site{}, errors.New("the database is down")
	}
	return *o.site, nil
}

func (siteOrigin) ReadPrefixRules(context.Context) (link.PrefixRules, error) {
	return link.PrefixRules{}, nil
}

// useSite replaces the resolver by one that has read no site yet, and that holds the given records.
func (f *fixture) useSite(s *link.Site, records ...link.Record) {
	synctest.Wait() // The fixture starts its own resolver first.
	f.Resolver = resolve.New(resolve.Config{
		Store:       f.store,
		Primary:     siteOrigin{Origin: f.origin, site: s},
		MemoryBytes: 1 << 20,
		MaxQueries:  2,
		MaxStale:    maxStale,
		Log:         slog.New(slog.DiscardHandler),
	})
	f.Resolver.Reset(resolve.State{Position: wire.Position{Epoch: "E", Seq: 1}, Domains: domains, Pinned: records})
	f.Resolver.SetSettings(settings)
	f.Resolver.SetCurrent(time.Now())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		f.Resolver.Run(f.t.Context())
	}()
	f.t.Cleanup(func() { <-stopped })
}

func TestOnlyPeoplesNavigationsCountAsMissedCodes(t *testing.T) {
	run(t, "on a domain with and without a not-found URL", func(t *testing.T, f *fixture) {
		f.setLink(link.Record{})
		f.get("sho.rt/promo")
		f.get("sho.rt/sprnig?email=ana@example.com")
		f.get("sho.rt/sprnig", "Sec-Fetch-Dest", "document")
		f.get("site.example/lost")
		f.get("site.example/verify.html")
		f.get("sho.rt/bot", "User-Agent", crawler)
		f.get("sho.rt/pixel", "Sec-Fetch-Dest", "image")
		f.get("sho.rt/wp-login.php")
		f.request(http.MethodHead, "sho.rt/head", "")
		want := []wire.MissedCode{{Domain: 1, Code: "sprnig", Misses: 2}, {Domain: 2, Code: "lost", Misses: 1}}
		assert.Equal(t, want, f.MissedCodes.Take())
	})
}

func TestOnlyANewPathThatFallsThroughCountsAsAGuess(t *testing.T) {
	run(t, "behind nginx", func(t *testing.T, f *fixture) {
		f.putBehindNginx()
		f.useSite(&link.Site{NotFoundURL: "https://old.example/", FallThrough: true})
		isGuess := func(path string) bool {
			header := f.get("site.example" + path).Header()
			assert.Equal(t, "https://old.example"+path, header.Get("Location"))
			return header.Get("X-Edgelink-Target") == spool.NoTarget
		}
		assert.True(t, isGuess("/old"))
		assert.False(t, isGuess("/old?from=mail"))
		assert.True(t, isGuess("/other"))
		assert.Zero(t, f.clicks)
	})
}

func TestPagesLoseOnlyTheirBrandWhenTheSiteCannotBeRead(t *testing.T) {
	disabled := link.Record{Key: link.Key{Domain: 2, Code: "off"}, ID: 7, URL: target, Disabled: true}
	run(t, "with the site", func(t *testing.T, f *fixture) {
		f.useSite(&link.Site{Brand: link.Brand{Name: "Acme"}, Language: "fr"}, disabled)
		assert.Contains(t, f.get("site.example/off").Body.String(), "<title>Ce lien a été désactivé · Acme</title>")
		assert.NotContains(t, f.get("sho.rt/off").Body.String(), "Acme")
	})
	run(t, "without it", func(t *testing.T, f *fixture) {
		f.useSite(nil, disabled)
		res := f.get("site.example/off", "Accept-Language", "de")
		assert.Equal(t, http.StatusGone, res.Code)
		assert.Contains(t, res.Body.String(), "<title>Dieser Link wurde deaktiviert</title>")
		assert.Equal(t, http.StatusServiceUnavailable, f.get("site.example/robots.txt").Code)
		assert.Equal(t, http.StatusOK, f.get("sho.rt/robots.txt").Code)
	})
}
