//go:build corpus

package geo

import (
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/visitor"
)

func TestMaxMindsOwnTestFiles(t *testing.T) {
	for name, locations := range map[string]map[string]visitor.Geo{
		"GeoLite2-Country-Test.mmdb": {
			"81.2.69.142": {Country: "GB"}, "89.160.20.112": {Country: "SE"}, "216.160.83.56": {Country: "US"},
			"2001:218::1": {Country: "JP"}, "111.235.160.1": {Country: "CN"}, "203.0.113.7": {},
		},
		"GeoIP2-City-Test.mmdb": {"175.16.199.1": {Country: "CN", Region: "Jilin Sheng", City: "Changchun"}},
	} {
		db, err := Open(
			filepath.Join(os.Getenv("EDGELINK_TEST_CORPUS"), "maxmind", name),
			filepath.Join(t.TempDir(), "copy"),
		)
		require.NoError(t, err)
		for addr, want := range locations {
			assert.Equal(t, want, *db.Find(netip.MustParseAddr(addr)), addr)
		}
		db.Close()
	}
}
