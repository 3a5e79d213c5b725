package e2e

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
	"github.com/edgelink/edgelink/internal/wire"
)

func TestVisitorsFormsRefuseARepeatedField(t *testing.T) {
	t.Parallel()
	server, site, api := serve(t, openBed(t), "server")
	api.Key = regexp.MustCompile(`el_\w+`).FindString(server.Log())
	l, err := api.Link(t.Context(), "POST", "", fields{"url": "https://example.com/", "code": "a", "password": "right"})
	require.NoError(t, err)
	for address, form := range map[string]string{
		site.URL + "/a":                "password=right&password=wrong",
		site.URL + "/-/report":         "link=a&link=b",
		api.URL + wire.GatePath + l.ID: "email=ana@example.com&email=bo@example.com&password=x",
	} {
		r, err := testbed.Send(
			t.Context(),
			"POST",
			address,
			[]byte(form),
			"Content-Type",
			"application/x-www-form-urlencoded",
		)
		require.NoError(t, err)
		assert.Equal(t, 400, r.Status, address)
		assert.Contains(t, r.Body, "more than once", address)
	}
}
