package e2e

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
)

func TestHTTPSChoosesACertificateByNameAndRenewsItUnderLoad(t *testing.T) {
	sys := newSystemWithoutEdges(t)
	authority, err := testbed.NewAuthority(sys.Dir)
	require.NoError(t, err)
	l := sys.create("https://example.com/")
	for name, flags := range map[string][]string{"nginx": nil, "plain": {"--nginx=false"}} {
		dir := filepath.Join(sys.Dir, "certs-"+name)
		addr := testbed.FreeAddr()
		issue := func(file, name, host string) {
			require.NoError(
				t,
				authority.Issue(
					filepath.Join(dir, file, "fullchain.pem"),
					filepath.Join(dir, file, "privkey.pem"),
					name,
					host,
				),
			)
		}
		issue("one", "first", "sho.rt")
		issue("two", "wildcard", "*.go.example")
		sys.startEdge(name, append(flags, "--tls-listen="+addr, "--tls-dir="+dir)...)

		connect := func(host string) *http.Transport {
			transport := &http.Transport{
				TLSClientConfig:   &tls.Config{RootCAs: authority.Pool, ServerName: host},
				ForceAttemptHTTP2: true,
			}
			t.Cleanup(transport.CloseIdleConnections)
			return transport
		}
		// shown returns the name in the certificate that the edge presents.
		shown := func(transport *http.Transport) (string, error) {
			req, _ := http.NewRequestWithContext(t.Context(), "GET", "https://"+addr+"/"+l.Code, nil)
			res, err := transport.RoundTrip(req)
			if err != nil {
				return "", err
			}
			defer res.Body.Close()
			assert.Equal(t, []string{"HTTP/2.0", l.URL}, []string{res.Proto, res.Header.Get("Location")}, name)
			return res.TLS.PeerCertificates[0].Subject.CommonName, nil
		}
		fresh := func(host string) string {
			transport := connect(host)
			defer transport.CloseIdleConnections()
			certificate, err := shown(transport)
			require.NoError(t, err, name)
			return certificate
		}
		assert.Equal(t, []string{"first", "wildcard"}, []string{fresh("SHO.rt"), fresh("a.go.example")})

		lasting := connect("sho.rt")
		stillOpen := func() {
			certificate, err := shown(lasting)
			require.NoError(t, err)
			require.Equal(t, "first", certificate, "the connection has lasted")
		}
		stillOpen()
		writeFile(t, "half a key", dir, "one", "privkey.pem")
		sys.eventually("it complains", func() bool {
			return fresh("sho.rt") == "first" && strings.Contains(sys.edges[len(sys.edges)-1].Log(), "has its key")
		})
		issue("one", "renewed", "sho.rt")
		issue("three", "added", "new.example")
		sys.eventually("the new ones are shown", func() bool {
			stillOpen()
			added, _ := shown(connect("new.example"))
			return fresh("sho.rt") == "renewed" && added == "added"
		})
		lasting.CloseIdleConnections()
	}
}

func TestBackendsAreReachedOverTLSWithSecretsFromFilesAndFewRights(t *testing.T) {
	var edgeDSN string
	sys := newCustomSystem(t, func(s *testbed.Stack) error {
		ca := filepath.Join(s.Dir, "authority.pem")
		cert := filepath.Join(s.Dir, "cert.pem")
		key := filepath.Join(s.Dir, "key.pem")
		authority, err := testbed.NewAuthority(s.Dir)
		require.NoError(t, err)
		require.NoError(t, authority.Issue(cert, key, "all"))

		s.MySQL, err = s.StartMySQLWith(
			t.Context(),
			"mysql",
			testbed.FreeAddr(),
			fmt.Sprintf("DROP USER edge@'127.0.0.1';\nCREATE USER edge IDENTIFIED BY '%s' REQUIRE X509;\n", s.Secret),
			"--ssl-ca="+ca,
			"--ssl-cert="+cert,
			"--ssl-key="+key,
		)
		require.NoError(t, err)
		s.Redis, err = s.StartRedisWith(
			t.Context(),
			"redis",
			fmt.Sprintf("port 0\ntls-port {port}\ntls-ca-cert-file %s\ntls-cert-file %s\ntls-key-file %s\n", ca, cert,
				key),
		)
		require.NoError(t, err)
		s.NATS, err = s.StartNATSWith(
			t.Context(),
			"nats",
			fmt.Sprintf("tls { ca_file: %q, cert_file: %q, key_file: %q, verify: true }\n", ca, cert, key),
		)
		require.NoError(t, err)

		edgeDSN = s.MySQL.ReadOnlyDSN("edgelink") + "?tls=true"
		s.Env = []string{
			"EDGELINK_BACKEND_CA=" + ca,
			"EDGELINK_BACKEND_CERT=" + cert,
			"EDGELINK_BACKEND_KEY=" + key,
			"EDGELINK_REDIS=",
			"EDGELINK_NATS=",
			"EDGELINK_REDIS_FILE=" +
				writeFile(t, strings.Replace(s.Redis.URL, "redis:", "rediss:", 1)+"\r\n", s.Dir, "redis.url"),
			"EDGELINK_NATS_FILE=" + writeFile(t, strings.Replace(s.NATS.URL, "nats:", "tls:", 1), s.Dir, "nats.url"),
		}
		return nil
	})
	sys.exec(
		sys.MySQL,
		regexp.MustCompile(`(?m)^GRANT.*`).FindAllString(readFile(t, "../deploy/mysql/edge-grants.sql"), -1)...)
	sys.call("PUT", "/domains/sho.rt/files/assetlinks.json", fields{"content": "[]"})
	e := sys.startEdge("edge", "--mysql="+edgeDSN, hotSetOnly)

	sys.awaitRedis()
	limited := sys.write("POST", "", fields{"url": secret, "max_clicks": 1})
	sys.expect(limited.Code, 302, secret, "User-Agent", weChat)
	sys.awaitClicks(limited, 1)
	sys.awaitShipped(e)
	sys.expect(".well-known/assetlinks.json", 200, "")
	sys.Redis.Stop()
	sys.expect(sys.create(secret).Code, 302, secret)
	assert.NotContains(t, e.Log(), "denied")

	stranger, err := testbed.NewAuthority(t.TempDir())
	require.NoError(t, err)
	misled, err := sys.AddEdge(
		"misled",
		testbed.FreeAddr(),
		"--nginx=false",
		"--mysql="+edgeDSN,
		"--backend-ca="+stranger.File,
	)
	require.NoError(t, err)
	require.NoError(t, misled.Launch())
	sys.eventually("it refuses the servers", func() bool { return strings.Contains(misled.Log(), "unknown authority") })
}
