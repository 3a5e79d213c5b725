package controlplane_test

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

const cdnToken = "the-token-of-the-cdn"

// A fakeCDN implements a provider's purge API as the provider documents it.
type fakeCDN struct {
	*stubServer
	mu sync.Mutex
	// calls holds, for each accepted call, the tags or paths that it purged.
	calls [][]string
	busy  atomic.Bool
}

// cdnAPIs holds each provider's handler. A handler answers a request, and returns the tags or paths that it purged.
var cdnAPIs = map[string]func(http.ResponseWriter, *http.Request) []string{
	"cloudflare": serveCloudflare,
	"fastly":     serveFastly,
	"alibaba":    serveAlibaba,
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func serveCloudflare(w http.ResponseWriter, r *http.Request) []string {
	var in struct{ Tags []string }
	refuse := func(status, code int, message string) []string {
		reply(w, status, fields{
			"success": false,
			"errors":  []fields{{"code": code, "message": message}},
			"result":  nil,
		})
		return nil
	}
	err := json.NewDecoder(r.Body).Decode(&in)
	switch {
	case r.Header.Get("Authorization") != "Bearer "+cdnToken:
		return refuse(401, 10000, "Authentication error")
	case r.Method+r.URL.Path != "POST/client/v4/zones/zone/purge_cache":
		return refuse(404, 7003, "Could not route")
	case err != nil || len(in.Tags) == 0 || len(in.Tags) > 100:
		return refuse(400, 1012, "Request must contain 1 to 100 items")
	}
	reply(w, 200, fields{"success": true, "errors": []any{}, "messages": []any{}, "result": fields{"id": "zone"}})
	return in.Tags
}

func serveFastly(w http.ResponseWriter, r *http.Request) []string {
	keys := strings.Fields(r.Header.Get("Surrogate-Key"))
	ids := fields{}
	switch {
	case r.Header.Get("Fastly-Key") != cdnToken:
		reply(w, 401, fields{"msg": "Provided credentials are missing or invalid"})
		return nil
	case r.Method+r.URL.Path != "POST/service/zone/purge" || len(keys) == 0 || len(keys) > 256 ||
		r.Header.Get("Fastly-Soft-Purge") != "":
		reply(w, 400, fields{"msg": "Bad request"})
		return nil
	}
	for _, key := range keys {
		ids[key] = rand.Text()
	}
	reply(w, 200, ids)
	return keys
}

func serveAlibaba(w http.ResponseWriter, r *http.Request) []string {
	body, _ := io.ReadAll(r.Body)
	form, _ := url.ParseQuery(string(body))
	paths := strings.Split(form.Get("ObjectPath"), "\n")
	signed := regexp.MustCompile(`^ACS3-HMAC-SHA256 Credential=key,SignedHeaders=(.*),Signature=(.*)$`).
		FindStringSubmatch(r.Header.Get("Authorization"))
	r.Header.Set("Host", r.Host)
	canonical := []byte("POST\n/\n\n")
	for name := range strings.SplitSeq(signed[1], ";") {
		canonical = fmt.Appendf(canonical, "%s:%s\n", name, r.Header.Get(name))
	}
	mac := hmac.New(sha256.New, []byte(cdnToken))
	canonical = fmt.Appendf(canonical, "\n%s\n%x", signed[1], sha256.Sum256(body))
	mac.Write(fmt.Appendf(nil, "ACS3-HMAC-SHA256\n%x", sha256.Sum256(canonical)))
	folder := form.Get("ObjectType") == "Directory"
	switch {
	case signed[2] != hex.EncodeToString(mac.Sum(nil)):
		reply(w, 400, fields{"RequestId": rand.Text(), "Code": "SignatureDoesNotMatch"})
		return nil
	case r.Header.Get("X-Acs-Action") != "RefreshObjectCaches" || len(paths) > 1000 ||
		folder != strings.HasSuffix(paths[0], "/"):
		reply(w, 400, fields{"RequestId": rand.Text(), "Code": "InvalidObjectPath.Malformed"})
		return nil
	}
	reply(w, 200, fields{"RequestId": rand.Text(), "RefreshTaskId": "704222901"})
	return paths
}

// useCDN puts the default domain behind a fake CDN that is allowed to cache redirects.
func (p *plane) useCDN(provider string, callsPerMinute int) *fakeCDN {
	c := new(fakeCDN)
	c.stubServer = newStubServer(p.T, func(w http.ResponseWriter, r *http.Request) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.busy.Load() {
			w.Header().Set("Retry-After", "1")
			reply(w, 429, fields{"success": false, "errors": []fields{{"code": 971, "message": "Please wait"}}})
			return
		}
		purged := cdnAPIs[provider](w, r)
		if purged != nil {
			c.calls = append(c.calls, purged)
		}
	})
	// The cache lifetime is the shortest allowed, because a purge at Alibaba is pending for that long.
	p.call("PATCH", "/domains/sho.rt", fields{
		"cdn": fields{"provider": provider, "cache_seconds": 1, "purge": c.account(cdnToken, callsPerMinute)},
	})
	return c
}

func (c *fakeCDN) account(token string, callsPerMinute int) fields {
	return fields{
		"zone":             "zone",
		"key_id":           "key",
		"token":            token,
		"urls":             []string{c.URL},
		"calls_per_minute": callsPerMinute,
	}
}

func (c *fakeCDN) accepted() [][]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.calls)
}

func (c *fakeCDN) purged() []string { return slices.Concat(c.accepted()...) }
