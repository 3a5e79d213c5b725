package joined

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"

	"github.com/bits-and-blooms/bloom/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/gatewayapi"
	"github.com/edgelink/edgelink/internal/wire"
)

func TestABrokenDownloadOfAFilterResumes(t *testing.T) {
	snapshot := wire.Snapshot{Epoch: "E", Seq: 7, Filter: bloom.New(1<<16, 3).AddString("1/a")}
	data, err := snapshot.Encode()
	require.NoError(t, err)
	// Each response ends after two fifths of the snapshot.
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request gatewayapi.FilterRequest
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&request))
		w.Header().Set(gatewayapi.SizeHeader, strconv.Itoa(len(data)))
		rest := data[request.Offset:]
		_, _ = w.Write(rest[:min(len(rest), 2*len(data)/5)])
	}))
	defer gateway.Close()
	addresses, err := ParseAddresses(gateway.URL)
	require.NoError(t, err)
	c := New(Config{Addresses: addresses})
	defer c.Close()

	// The part of the first generation is no use for the second.
	for _, generation := range []int64{1, 2, 2} {
		_, err = c.ReadFilter(t.Context(), generation)
		require.ErrorContains(t, err, "has ended after")
	}
	got, err := c.ReadFilter(t.Context(), 2)
	require.NoError(t, err)
	assert.True(t, snapshot.Filter.Equal(got.Filter))
}
