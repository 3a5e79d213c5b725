package cdn

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/edgelink/edgelink/internal/ratelimit"
)

// varnishCost limits the calls for a domain, so that Varnish's ban list stays short.
func varnishCost(p Purge) (ratelimit.Bucket, int) {
	return ratelimit.Bucket{Name: fmt.Sprint("varnish ", p.Domain.ID), PerMinute: 600}, 1
}

// purgeVarnish purges by cache tag, from servers that run deploy/varnish/edgelink.vcl. It calls all servers at once,
// so that a server that is down keeps no other from being purged.
func purgeVarnish(ctx context.Context, client *http.Client, p Purge) error {
	var servers errgroup.Group
	for _, address := range p.URLs {
		servers.Go(func() error {
			header := http.Header{"Surrogate-Key": {strings.Join(p.tags(), " ")}}
			if err := callAPI(ctx, client, "BAN", address, header, nil, parseVarnishReply); err != nil {
				return fmt.Errorf("%s: %w", address, err)
			}
			return nil
		})
	}
	return servers.Wait()
}

func parseVarnishReply(body []byte) (accepted bool, reason string) {
	return string(body) == "banned", "it must run edgelink.vcl, with this control plane among its purgers"
}
