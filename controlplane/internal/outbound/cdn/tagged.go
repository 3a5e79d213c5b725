package cdn

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/ratelimit"
)

// These providers purge by tag. Limits are an account's, which its token stands for.

func cloudflareCost(p Purge) (ratelimit.Bucket, int) {
	return ratelimit.Bucket{Name: "cloudflare " + p.Token, PerMinute: cmp.Or(p.CallsPerMinute, 5)}, 1
}

func purgeCloudflare(ctx context.Context, client *http.Client, p Purge) error {
	address := p.baseURL("https://api.cloudflare.com") + "/client/v4/zones/" + p.Zone + "/purge_cache"
	header := http.Header{"Authorization": {"Bearer " + p.Token}, "Content-Type": {"application/json"}}
	return callAPI(
		ctx,
		client,
		http.MethodPost,
		address,
		header,
		plainjson.Encode(map[string]any{"tags": p.tags()}),
		func(body []byte) (bool, string) {
			var reply struct {
				Success bool
				Errors  []struct{ Message string }
			}
			_ = json.Unmarshal(body, &reply)
			if len(reply.Errors) > 0 { // any other body is a no
				return false, reply.Errors[0].Message
			}
			return reply.Success, ""
		},
	)
}

// fastlyCost stays under 100,000 keys an hour.
func fastlyCost(p Purge) (ratelimit.Bucket, int) {
	return ratelimit.Bucket{Name: "fastly " + p.Token, PerMinute: 1600}, max(1, len(p.Codes))
}

// purgeFastly is never a soft purge, which would leave a copy to serve.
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
		_ = json.Unmarshal(body, &reply) // any other body is a no
		return !slices.ContainsFunc(tags, func(tag string) bool { return reply[tag] == "" }), reply["msg"]
	})
}

// varnishCost keeps the list of bans short.
func varnishCost(p Purge) (ratelimit.Bucket, int) {
	return ratelimit.Bucket{Name: fmt.Sprint("varnish ", p.Domain.ID), PerMinute: 600}, 1
}

// purgeVarnish is for deploy/varnish/edgelink.vcl. A server that is down keeps no other from its purge.
func purgeVarnish(ctx context.Context, client *http.Client, p Purge) error {
	var servers errgroup.Group
	for _, address := range p.URLs {
		servers.Go(func() error {
			err := callAPI(
				ctx,
				client,
				"BAN",
				address,
				http.Header{"Surrogate-Key": {strings.Join(p.tags(), " ")}},
				nil,
				func(body []byte) (bool, string) {
					return string(
						body,
					) == "banned", "it must run edgelink.vcl, with this control plane among its purgers"
				},
			)
			if err != nil {
				return fmt.Errorf("%s: %w", address, err)
			}
			return nil
		})
	}
	return servers.Wait()
}
