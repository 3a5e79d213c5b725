//go:build corpus

package link_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// The departures that docs/links.md lists. Each is asserted, so that the list
// cannot outlive its cause.
var (
	invalidPunycode = []string{
		"http://a.b.c.xn--pokxncvks", "http://a.b.c.XN--pokxncvks", "http://a.b.c.Xn--pokxncvks",
		"http://10.0.0.xn--pokxncvks", "http://10.0.0.XN--pokxncvks", "http://10.0.0.xN--pokxncvks", "https://xn--/",
		"xn--a", "xn--a.xn--zca", "xn--ls8h=", "xn--1ug.example", "xn--a-yoc", "xn--zn7c.com", "xn--0.com",
	}
	newerIDNA = []string{
		"=\u0338", "<\u0338", ">\u0338", "=\u00ad\u0338", "<\u00ad\u0338", ">\u00ad\u0338",
		"look\u180eout.net", "look\u206bout.net", "\u04c0.com", "\U0002f868.com", "\u2183.com",
	}
	capitalSharpS = map[string]string{"\u1e9e.com": "ss.com", "\u1e9e.foo.com": "ss.foo.com"}
)

// readCases returns the cases of a web-platform-tests file, without the
// comments that stand between them.
func readCases[T any](t *testing.T, name string) []T {
	data, err := os.ReadFile(filepath.Join(os.Getenv("EDGELINK_TEST_CORPUS"), "wpt-url", name))
	require.NoError(t, err)
	var items []json.RawMessage
	require.NoError(t, json.Unmarshal(data, &items))
	var cases []T
	for _, item := range items {
		if item[0] == '{' {
			var c T
			require.NoError(t, json.Unmarshal(item, &c))
			cases = append(cases, c)
		}
	}
	return cases
}

func TestAbsoluteURLsOfWebPlatformTests(t *testing.T) {
	type urlCase struct {
		Input, Href, Username, Password string
		Base                            *string
		Failure                         bool
	}
	web := regexp.MustCompile(`(?i)^[\x00- ]*https?:`)
	absolute := regexp.MustCompile(`(?i)^[\x00- ]*https?://`)
	var checked, credentials int
	for _, c := range readCases[urlCase](t, "urltestdata.json") {
		if !web.MatchString(c.Input) || (c.Base != nil && !absolute.MatchString(c.Input)) {
			continue
		}
		checked++
		d, err := link.ParseDestination(c.Input, nil)
		switch {
		case c.Failure:
			assert.Error(t, err, "%q became %q", c.Input, d.URL)
		case c.Username != "" || c.Password != "":
			credentials++
			assert.Equal(t, "url_credentials", problem.Code(err), "%q", c.Input)
		case slices.Contains(invalidPunycode, c.Input):
			assert.Equal(t, "url_invalid", problem.Code(err), "%q", c.Input)
		default:
			assert.Equal(t, c.Href, d.URL, "%q: %v", c.Input, err)
		}
	}
	require.Greater(t, checked, 300)
	t.Logf("%d cases, %d of them refused for their credentials", checked, credentials)
}

func TestHostsOfWebPlatformTests(t *testing.T) {
	type hostCase struct {
		Input  string
		Output *string
	}
	cases := readCases[hostCase](t, "toascii.json")
	for _, c := range cases {
		d, err := link.ParseDestination("https://"+c.Input+"/x", nil)
		switch {
		case c.Output == nil, slices.Contains(invalidPunycode, c.Input), slices.Contains(newerIDNA, c.Input):
			assert.Error(t, err, "%+q became %q", c.Input, d.URL)
		case capitalSharpS[c.Input] != "":
			assert.Equal(t, capitalSharpS[c.Input], d.Host)
		default:
			assert.Equal(t, "https://"+*c.Output+"/x", d.URL, "%+q: %v", c.Input, err)
		}
	}
	require.Greater(t, len(cases), 50)
	t.Logf("%d cases", len(cases))
}
