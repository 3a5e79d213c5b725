package ratelimit

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/visitor"
)

func TestAClaimBehindATrustedProxyChangesNoLimit(t *testing.T) {
	proxies, err := visitor.ParseProxies([]string{"10.0.0.1"})
	require.NoError(t, err)
	buckets := func(forwarded string) []Bucket {
		return PerClient("password", proxies.Resolve(visitor.Route{Peer: "10.0.0.1", Forwarded: forwarded}).Client, 5)
	}
	assert.Equal(t, buckets("10.1.1.5"), buckets("81.2.69.142, 10.1.1.5"))
}
