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

// alibabaCost has half of each daily quota, as a full bucket and a day's refill may be spent in one day.
func alibabaCost(p Purge) (ratelimit.Bucket, int) {
	if len(p.Codes) == 0 {
		return ratelimit.Bucket{Name: "alibaba folders " + p.KeyID, PerDay: 50}, 1
	}
	return ratelimit.Bucket{Name: "alibaba files " + p.KeyID, PerDay: 5000}, len(p.Codes)
}

// purgeAlibaba goes by URL, so the CDN must leave the query out of its cache's key.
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
	if kind == "Directory" { // or else it only asks the edge whether its copies have changed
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
		_ = json.Unmarshal(body, &reply) // any other body is a no
		return reply.RefreshTaskID != "", reply.Code
	})
}

// signAlibaba returns the headers of a POST with version 3 of the signature. The query must be sorted.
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
	request := strings.Join(
		[]string{http.MethodPost, address.EscapedPath(), address.RawQuery, lines.String(), signed, digest},
		"\n",
	)
	mac := hmac.New(sha256.New, []byte(a.Token))
	mac.Write(fmt.Appendf(nil, "%s\n%x", algorithm, sha256.Sum256([]byte(request))))
	header.Set(
		"Authorization",
		fmt.Sprintf("%s Credential=%s,SignedHeaders=%s,Signature=%x", algorithm, a.KeyID, signed, mac.Sum(nil)),
	)
	return header
}
