package testbed

import (
	"net/http"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnswersThatDoNotFitTheDocumentAreFound(t *testing.T) {
	root, err := jsonschema.UnmarshalJSON(strings.NewReader(`{
		"paths": {"/links/{id}": {"get": {"responses": {
			"200": {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/Link"}}}},
			"default": {"content": {"application/problem+json": {"schema": {"required": ["code"]}}}}
		}}}},
		"components": {"schemas": {"Link": {"properties": {"id": {"type": "string"}, "at": {"format": "date-time"}}}}}
	}`))
	require.NoError(t, err)
	d, err := newDocument(root)
	require.NoError(t, err)
	check := func(path string, status int, mediaType, body string) error {
		return d.check("GET", path, Reply{Status: status, Header: http.Header{"Content-Type": {mediaType}}, Body: body})
	}
	assert.NoError(t, check("/links/1", 200, "application/json; charset=utf-8", `{"id": "1"}`))
	assert.NoError(t, check("/links/1", 404, "application/problem+json", `{"code": "x"}`))
	assert.ErrorContains(t, check("/links/1", 200, "application/json", `{"id": 1}`), "want string")
	assert.ErrorContains(t, check("/links/1", 200, "application/json", `{"at": "today"}`), "date-time")
	assert.ErrorContains(t, check("/links/1", 404, "application/problem+json", `{}`), "code")
	assert.ErrorContains(t, check("/links/1", 201, "application/json", `{}`), "status")
	assert.ErrorContains(t, check("/links/1", 200, "text/csv", ``), "media type")
	assert.ErrorContains(t, check("/other", 200, "application/json", `{}`), "operation")
}
