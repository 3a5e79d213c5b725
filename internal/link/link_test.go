package link_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

func TestAnswerFollowsTheSwitchAndTheClock(t *testing.T) {
	expiry := time.Date(2040, 1, 1, 0, 0, 0, 0, time.UTC)
	r := link.Record{ID: 1, URL: "https://example.com/", ExpiresAt: expiry.UnixMilli()}

	before := r.Answer(expiry.Add(-time.Millisecond))
	assert.Equal(t, 302, before.Status)
	assert.Equal(t, r.URL, before.Location)
	assert.True(t, before.Replayable())
	assert.True(t, before.Until.Equal(expiry))

	assert.Equal(t, link.Answer{State: link.Expired, Status: 410}, r.Answer(expiry))
	r.Disabled = true
	assert.Equal(t, link.Answer{State: link.Disabled, Status: 410}, r.Answer(expiry))
	assert.False(t, r.Answer(time.Now()).Replayable())
	assert.Equal(t, 404, link.Record{}.Answer(expiry).Status)
}

func TestCodesAreAcceptedOrRefusedButNeverChanged(t *testing.T) {
	for _, code := range []string{
		"Sale", "🍕", "👩‍👩‍👧", "👍🏽", "🇨🇳", "活动", "हिन्दी", "my-link_v1.2", "guide.pdf", "2025/report",
		"api", "admin", "007", "-x", "@team", strings.Repeat("a", 255),
	} {
		require.NoError(t, link.ValidateCode(code))
		assert.Equal(t, code, link.CandidateCodes("/" + code)[0], "the exact code comes first")
	}
	for want, codes := range map[string][]string{
		"code_invalid": {
			"", "promo?x", "a b", "a\u00a0b", "end.", "a//b", "a/../b", "/a", "a/", "..", "a#b", "50%", "a+", `a\b`,
			"a\nb", "a\u202eb", "活动。", "\xff",
		},
		"code_reserved": {"robots.txt", "favicon.ico", "-/x", "-", ".well-known/x"},
		"code_too_long": {strings.Repeat("a", 256)},
	} {
		for _, code := range codes {
			assert.Equal(t, want, problem.Code(link.ValidateCode(code)), "%q", code)
		}
	}
}

func TestCandidatesForgiveTextAfterTheLink(t *testing.T) {
	for path, want := range map[string][]string{
		"/promo":                              {"promo"},
		"/promo/":                             {"promo"},
		"/promo.":                             {"promo"},
		"/promo...":                           {"promo"},
		"/promo)":                             {"promo"},
		"/promo).":                            {"promo"},
		"/promo。":                             {"promo"},
		"/promo&a=b":                          {"promo"},
		"/promo\xcd\x3f":                      {"promo"},
		"/aB3xK9，退订回T":                        {"aB3xK9"},
		"/aB3xK9退订回T":                         {"aB3xK9退订回T", "aB3xK9"},
		"/618活动A退订":                           {"618活动A退订", "618活动A", "618"},
		"/活动，退订":                              {"活动"},
		"/2025/报告":                            {"2025/报告"},
		"/a//b":                               {"a/b"},
		"/":                                   nil,
		"/\xff\xfe":                           nil,
		"/-/other":                            nil,
		"/aB3xK9" + strings.Repeat("退1", 200): {"aB3xK9退1退1退1", "aB3xK9退1退1", "aB3xK9退1", "aB3xK9"},
	} {
		assert.Equal(t, want, link.CandidateCodes(path), "%q", path)
	}
}

func TestDomainsHaveOneCanonicalForm(t *testing.T) {
	for raw, want := range map[string]string{
		"Sho.RT.":             "https://sho.rt/x",
		"https://sho.rt/":     "https://sho.rt/x",
		"http://sho.rt":       "http://sho.rt/x",
		"sho.rt:80":           "http://sho.rt/x",
		"kürz.example:8443":   "https://xn--krz-hoa.example:8443/x",
		"localhost:8080":      "http://localhost:8080/x",
		"127.0.0.1:8080":      "http://127.0.0.1:8080/x",
		"https://[::1]:8443/": "https://[::1]:8443/x",
	} {
		d, err := link.ParseDomain(raw)
		require.NoError(t, err, raw)
		assert.Equal(t, want, d.ShortURL("x"))
	}
	invalidHosts := []string{"", "sho.rt/path", "me@sho.rt", "ftp://sho.rt", "a b", "*.sho.rt", "a..b", "sho.rt?x"}
	for _, raw := range invalidHosts {
		_, err := link.ParseDomain(raw)
		assert.Equal(t, "domain_invalid", problem.Code(err), "%q", raw)
	}
}

func TestRequestsFindTheirDomain(t *testing.T) {
	ds := link.Domains{{ID: 1, Host: "sho.rt", Default: true}, {ID: 2, Host: "go.example"}, {ID: 3, Host: "[::1]"}}
	for header, want := range map[string]int64{
		"go.example": 2, "GO.example.:8080": 2, "[::1]": 3, "[::1]:80": 3, "other.example": 1, "": 1,
	} {
		assert.Equal(t, want, ds.ForHostHeader(header).ID, header)
	}
}

func TestDestinationsOnOurOwnDomainsAreRecognised(t *testing.T) {
	ds := link.Domains{{Host: "sho.rt"}, {Host: "127.0.0.1", Port: 8080}}
	for raw, want := range map[string]bool{
		"https://SHO.rt./a": true, "http://sho.rt:81/": true, "http://0x7f.1:8080/a": true, "localhost:8080": true,
		"http://127.0.0.1:3000/": false, "https://www.sho.rt/": false,
	} {
		dest, err := link.ParseDestination(raw, nil)
		require.NoError(t, err)
		assert.Equal(t, want, ds.Contains(dest), raw)
	}
}
