package geo

import (
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
	"github.com/edgelink/edgelink/internal/visitor"
)

func TestTheFileMayBeWrittenOverWhileItIsInUse(t *testing.T) {
	path := filepath.Join(t.TempDir(), "places.mmdb")
	addr := netip.MustParseAddr("192.0.2.7")
	_, err := Open(path, path+".copy")
	assert.ErrorContains(t, err, "places.mmdb")
	require.NoError(t, testbed.WriteGeoDB(path, map[string]testbed.Location{"192.0.2.0/24": {}}))
	_, err = Open(path, path+".copy")
	assert.ErrorContains(t, err, "no countries")

	require.NoError(t, testbed.WriteGeoDB(path, map[string]testbed.Location{"192.0.2.0/24": {"SE", "Skåne", "Lund"}}))
	db, err := Open(path, path+".copy")
	require.NoError(t, err)
	defer db.Close()

	require.NoError(t, os.Truncate(path, 0))
	assert.Error(t, db.Refresh())
	assert.Equal(t, visitor.Geo{Country: "SE", Region: "Skåne", City: "Lund"}, *db.Find(addr))
	assert.Zero(t, *db.Find(netip.MustParseAddr("2001:db8::1")))

	require.NoError(
		t,
		testbed.WriteGeoDB(path, map[string]testbed.Location{"192.0.2.0/24": {"CN", "Jilin", "Changchun"}}),
	)
	require.NoError(t, db.Refresh())
	assert.Equal(t, "Changchun", db.Find(addr).City)
	assert.NoFileExists(t, path+".copy")
}
