package e2e

import (
	"encoding/json"
	"net"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
)

// serve starts the all-in-one server, and waits until it has printed its first-run message.
func serve(t *testing.T, bed *testbed.Bed, name string, flags ...string) (*testbed.Process, testbed.Site, testbed.API) {
	listen := testbed.FreeAddr()
	admin := testbed.FreeAddr()
	command := []string{
		filepath.Join(bin, "edgelink"),
		"serve",
		"--data",
		"my data?",
		"--listen",
		listen,
		"--admin-listen",
		admin,
	}
	p := bed.Add(name, append(command, flags...), testbed.Answers("http://"+listen+"/-/health"))
	require.NoError(t, p.Start(t.Context()))
	eventually(t, "it has greeted", func() bool { return strings.Contains(p.Log(), "curl ") })
	return p, testbed.Site{URL: "http://" + listen}, testbed.API{URL: "http://" + admin}
}

func TestServeNeedsNothingElseAndPrintsACommandThatWorks(t *testing.T) {
	t.Parallel()
	bed := openBed(t)
	first, _, _ := serve(t, bed, "first")
	key := regexp.MustCompile(`el_\w+`).FindString(first.Log())
	require.NotEmpty(t, key)

	printed := regexp.MustCompile(`curl .*`).FindString(first.Log())
	out, err := exec.CommandContext(t.Context(), "sh", "-c", printed+" --noproxy '*'").Output()
	require.NoError(t, err)
	var l testbed.Link
	require.NoError(t, json.Unmarshal(out, &l), "%s", out)
	assert.Equal(t, "confirmed", l.Receipt.Status)
	r, err := testbed.Send(t.Context(), "GET", l.ShortURL, nil)
	require.NoError(t, err)
	assert.Equal(t, "https://example.com/hello", r.Location())
	assert.Empty(t, r.Tier(), "without --debug-headers")
	first.Stop()
	assert.Zero(t, first.ExitCode())
	assert.NotRegexp(t, "WARN|ERROR", first.Log())

	// Setting the domain moves the existing link to it, and the key is not shown again.
	second, site, api := serve(t, bed, "second", "--domain=sho.rt", "--nginx", "--nginx-workers=1")
	assert.NotContains(t, second.Log(), key)
	api.Key = key
	moved, err := api.Link(t.Context(), "GET", "/"+l.ID, nil)
	require.NoError(t, err)
	assert.Equal(t, "https://sho.rt/"+l.Code, moved.ShortURL)
	r, err = site.Visit(t.Context(), l.Code)
	require.NoError(t, err)
	assert.Equal(t, l.URL, r.Location())
	assert.Equal(t, "nginx", r.Header.Get("Server"))
	eventually(t, "the metrics have both sides", func() bool {
		r, err := testbed.Send(t.Context(), "GET", api.URL+"/metrics", nil, "Authorization", "Bearer "+key)
		return err == nil &&
			regexp.MustCompile(`(?s)edgelink_edge_live.*edgelink_requests_total\{status="302",tier="hot"\} 1`).
				MatchString(r.Body)
	})
}

func TestServeOpensItsNATSServerToOtherEdges(t *testing.T) {
	t.Parallel()
	bed := openBed(t)
	mysql, err := bed.StartMySQL(t.Context())
	require.NoError(t, err)
	nats := testbed.FreeAddr()
	_, _, api := serve(t, bed, "all", "--mysql", mysql.DSN("edgelink"), "--admin-key", bed.Secret,
		"--nats-listen", nats, "--nats-password", bed.Secret)
	api.Key = bed.Secret

	// The path of this data folder is too long to hold a Unix socket.
	site := testbed.Site{URL: "http://" + testbed.FreeAddr()}
	other := bed.Add("other", []string{filepath.Join(bin, "edgelink-edge")}, testbed.Answers(site.URL+"/-/health"))
	other.Env = []string{
		"EDGELINK_DATA=" + filepath.Join(bed.Dir, strings.Repeat("deep", 30)),
		"EDGELINK_LISTEN=" + strings.TrimPrefix(site.URL, "http://"),
		"EDGELINK_NGINX=true",
		"EDGELINK_NGINX_WORKERS=1",
		"EDGELINK_MYSQL=" + mysql.ReadOnlyDSN("edgelink"),
		"EDGELINK_NATS=nats://edgelink:wrong@" + nats,
	}
	require.NoError(t, other.Launch())
	eventually(t, "it complains", func() bool { return strings.Contains(other.Log(), "has registered this edge") })
	other.Stop()
	other.Env = append(other.Env, "EDGELINK_NATS=nats://edgelink:"+bed.Secret+"@"+nats)
	require.NoError(t, other.Start(t.Context()))

	l, err := api.Link(t.Context(), "POST", "", fields{"url": "https://example.com/"})
	require.NoError(t, err)
	assert.Equal(t, "confirmed", l.Receipt.Status)
	r, err := site.Visit(t.Context(), l.Code)
	require.NoError(t, err)
	assert.Equal(t, l.URL, r.Location())
}

func TestServeOutlivesItsDatabaseThroughARestart(t *testing.T) {
	t.Parallel()
	bed := openBed(t)
	mysql, err := bed.StartMySQL(t.Context())
	require.NoError(t, err)
	p, site, api := serve(
		t,
		bed,
		"all",
		"--mysql",
		mysql.DSN("edgelink"),
		"--admin-key",
		bed.Secret,
		"--nginx",
		"--debug-headers",
	)
	api.Key = bed.Secret
	l, err := api.Link(t.Context(), "POST", "", fields{"url": "https://example.com/"})
	require.NoError(t, err)
	hot := func() bool {
		r, err := site.Visit(t.Context(), l.Code)
		return err == nil && r.Tier() == "hot"
	}
	eventually(t, "the link is hot", hot)

	mysql.Stop()
	p.Stop()
	require.NoError(t, p.Start(t.Context()))
	eventually(t, "it is served again", hot)
	require.NoError(t, mysql.Start(t.Context()))
	eventually(t, "the API is back", func() bool { return testbed.Answers(api.URL+"/readyz")(t.Context()) == nil })
}

func TestBadSettingsAreNamedWithoutTheirSecrets(t *testing.T) {
	t.Parallel()
	bed := openBed(t)
	taken, err := new(net.ListenConfig).Listen(t.Context(), "tcp", testbed.FreeAddr())
	require.NoError(t, err)
	defer taken.Close()
	serve(t, bed, "running", "--data=busy")

	for want, flags := range map[string][]string{
		"MySQL DSN is malformed":                {"--mysql=mysql://root:" + bed.Secret + "@localhost"},
		"Redis URL is malformed":                {"--redis=redis://:" + bed.Secret + "@local host"},
		"NATS URL is malformed":                 {"--nats=nats://u:" + bed.Secret + "@local host"},
		"--nats-listen needs --mysql":           {"--nats-listen=" + testbed.FreeAddr()},
		"needs --nats-password off loopback":    {"--nats-listen=:4222", "--mysql=unused"},
		"start the embedded NATS server":        {"--nats-listen=" + taken.Addr().String(), "--mysql=unused"},
		"is not a domain":                       {"--domain=sho.rt/path"},
		"javascript can never be allowed":       {"--allow-scheme=JavaScript:"},
		"open the public port":                  {"--listen=" + taken.Addr().String()},
		"open the admin port":                   {"--admin-listen=" + taken.Addr().String()},
		"Address already in use":                {"--listen=" + taken.Addr().String(), "--nginx"},
		"found no nginx as [/nowhere/to/nginx]": {"--nginx", "--nginx-binary=/nowhere/to/nginx"},
		"ClickHouse URL is malformed":           {"--clickhouse=tcp://u:" + bed.Secret + "@localhost"},
		"is not an address or a network":        {"--trusted-proxy=10.*"},
		"is not the name of a header":           {"--client-header=X';"},
		"only from trusted proxies":             {"--country-header=CF-IPCountry"},
		"read places from no.mmdb":              {"--geoip=no.mmdb"},
		"by the minute for at least 2 hours":    {"--minute-retention=1h"},
		"is running in busy":                    {"--data=busy"},
	} {
		command := []string{
			filepath.Join(bin, "edgelink"),
			"serve",
			"--listen",
			testbed.FreeAddr(),
			"--admin-listen",
			testbed.FreeAddr(),
		}
		p := bed.Add("failing", append(command, flags...), nil)
		require.NoError(t, p.Launch())
		assert.Equal(t, 1, p.ExitCode(), want)
		assert.Contains(t, p.Log(), want)
	}
}
