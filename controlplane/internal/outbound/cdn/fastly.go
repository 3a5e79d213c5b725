package cdn

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/internal/ratelimit"
)

// fastlyCost keeps an account, which is identified by its token, under Fastly's limit of 100,000 keys an hour.
func fastlyCost(p Purge) (ratelimit.Bucket, int) {
	return ratelimit.Bucket{Name: "fastly " + p.Token, PerMinute: 1600}, max(1, len(p.Codes))
}

// purgeFastly purges by surrogate key. It never asks for a soft purge, which would leave a stale copy to serve.
func purgeFastly(ctx context.Context, client *http.Client, p Purge) error {
	address := p.baseURL("https://api.fastly.com") + "/service/" + p.Zone + "/purge"
	tags := p.tags()
	header := http.Header{
		"Fastly-Key":    {p.Token},
		"Accept":        {"application/json"},
		"Surrogate-Key": {strings.Join(tags, " ")},
	}
	return callAPI(ctx, client, http.MethodPost, address, header, nil, func(body []byte) (bool, string) {
		var reply map[string]string
		_ = json.Unmarshal(body, &reply) // A body that cannot be parsed counts as a refusal.
		missing := slices.ContainsFunc(tags, func(tag string) bool { return reply[tag] == "" })
		return !missing, reply["msg"]
	})
}
