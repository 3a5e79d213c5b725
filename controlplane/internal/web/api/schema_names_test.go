package api

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gin-gonic/gin"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPublishedSchemaNamesDoNotChange(t *testing.T) {
	gin.SetMode(gin.ReleaseMode)
	engine := gin.New()
	new(API).addOperations(engine)
	reply := httptest.NewRecorder()
	engine.ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, prefix+"/openapi.json", nil))
	var document struct {
		Components struct{ Schemas map[string]any }
	}
	require.NoError(t, json.Unmarshal(reply.Body.Bytes(), &document))

	golden, err := os.ReadFile("testdata/schema_names.txt")
	require.NoError(t, err)
	published := slices.Sorted(maps.Keys(document.Components.Schemas))
	assert.Equal(t, strings.Fields(string(golden)), published,
		"Map a renamed type to its old name in schema_names.go. Add a new schema to testdata/schema_names.txt.")
}
