package cdn

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"

	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/ratelimit"
)

// cloudflareFreeCallsPerMinute is the rate limit of Cloudflare's free plan.
const cloudflareFreeCallsPerMinute = 5

// cloudflareCost counts calls against the limit of an account, which is identified by its token.
func cloudflareCost(p Purge) (ratelimit.Bucket, int) {
	perMinute := cmp.Or(p.CallsPerMinute, cloudflareFreeCallsPerMinute)
	return ratelimit.Bucket{Name: "cloudflare " + p.Token, PerMinute: perMinute}, 1
}

// purgeCloudflare purges by cache tag.
func purgeCloudflare(ctx context.Context, client *http.Client, p Purge) error {
	address := p.baseURL("https://api.cloudflare.com") + "/client/v4/zones/" + p.Zone + "/purge_cache"
	header := http.Header{"Authorization": {"Bearer " + p.Token}, "Content-Type": {"application/json"}}
	body := plainjson.Encode(map[string]any{"tags": p.tags()})
	return callAPI(ctx, client, http.MethodPost, address, header, body, parseCloudflareReply)
}

func parseCloudflareReply(body []byte) (accepted bool, reason string) {
	var reply struct {
		Success bool
		Errors  []struct{ Message string }
	}
	_ = json.Unmarshal(body, &reply) // A body that cannot be parsed counts as a refusal.
	if len(reply.Errors) > 0 {
		return false, reply.Errors[0].Message
	}
	return reply.Success, ""
}
