package cdn

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/edgelink/edgelink/internal/ratelimit"
)

// alibabaCost allows half of each of Alibaba Cloud's daily quotas, because a full token bucket and a day's refill can
// both be spent in one day.
func alibabaCost(p Purge) (ratelimit.Bucket, int) {
	if len(p.Codes) == 0 {
		return ratelimit.Bucket{Name: "alibaba folders " + p.KeyID, PerDay: 50}, 1
	}
	return ratelimit.Bucket{Name: "alibaba files " + p.KeyID, PerDay: 5000}, len(p.Codes)
}

// purgeAlibaba purges by URL, so the CDN must leave the query string out of its cache key.
func purgeAlibaba(ctx context.Context, client *http.Client, p Purge) error {
	kind := "Directory"
	paths := []string{p.Domain.ShortURL("")}
	if len(p.Codes) > 0 {
		kind = "File"
		paths = nil
		for _, code := range p.Codes {
			paths = append(paths, p.Domain.ShortURL(code))
		}
	}
	form := url.Values{"ObjectType": {kind}, "ObjectPath": {strings.Join(paths, "\n")}}
	if kind == "Directory" {
		// Without Force, the CDN only revalidates its copies with the edge.
		form.Set("Force", "true")
	}
	address, err := url.Parse(p.baseURL("https://cdn.aliyuncs.com") + "/")
	if err != nil {
		return err
	}
	body := []byte(form.Encode())
	header := signAlibaba(p.Account, address, body, map[string]string{
		"content-type":          "application/x-www-form-urlencoded",
		"x-acs-action":          "RefreshObjectCaches",
		"x-acs-version":         "2018-05-10",
		"x-acs-date":            time.Now().UTC().Format(time.RFC3339),
		"x-acs-signature-nonce": rand.Text(),
	})
	header.Set("Accept", "application/json")
	return callAPI(ctx, client, http.MethodPost, address.String(), header, body, func(body []byte) (bool, string) {
		var reply struct{ RefreshTaskID, Code string }
		_ = json.Unmarshal(body, &reply) // A body that cannot be parsed counts as a refusal.
		return reply.RefreshTaskID != "", reply.Code
	})
}

// signAlibaba returns the headers of a POST request, signed with version 3 of Alibaba Cloud's signature. The address's
// query parameters must be sorted.
func signAlibaba(a Account, address *url.URL, body []byte, fields map[string]string) http.Header {
	const algorithm = "ACS3-HMAC-SHA256"
	digest := fmt.Sprintf("%x", sha256.Sum256(body))
	fields["host"] = address.Host
	fields["x-acs-content-sha256"] = digest
	header := http.Header{}
	names := slices.Sorted(maps.Keys(fields))
	lines := new(strings.Builder)
	for _, name := range names {
		header.Set(name, fields[name])
		fmt.Fprintf(lines, "%s:%s\n", name, fields[name])
	}
	signed := strings.Join(names, ";")
	parts := []string{http.MethodPost, address.EscapedPath(), address.RawQuery, lines.String(), signed, digest}
	canonicalRequest := strings.Join(parts, "\n")
	mac := hmac.New(sha256.New, []byte(a.Token))
	mac.Write(fmt.Appendf(nil, "%s\n%x", algorithm, sha256.Sum256([]byte(canonicalRequest))))
	header.Set(
		"Authorization",
		fmt.Sprintf("%s Credential=%s,SignedHeaders=%s,Signature=%x", algorithm, a.KeyID, signed, mac.Sum(nil)),
	)
	return header
}
