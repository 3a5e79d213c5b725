package e2e

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/edgelink/edgelink/internal/testbed"
	"github.com/edgelink/edgelink/internal/wire"
)

// A service is an entry of docker-compose.yml.
type service struct {
	Image, User                         string
	Build                               struct{ Dockerfile string }
	Entrypoint, Command, Volumes, Ports []string
	Environment                         map[string]string
	Healthcheck                         struct{ Test []string }
}

func readCompose(t *testing.T, file string) map[string]service {
	var project struct{ Services map[string]service }
	require.NoError(t, yaml.Unmarshal([]byte(readFile(t, "..", file)), &project))
	return project.Services
}

func TestEveryContainerIsPinnedCheckedAndNotRoot(t *testing.T) {
	published := map[string][]string{}
	for name, s := range readCompose(t, "docker-compose.yml") {
		images := []string{s.Image}
		if s.Image == "" {
			images = regexp.MustCompile(`(?m)^FROM \S+`).FindAllString(readFile(t, "..", s.Build.Dockerfile), -1)
			assert.Contains(
				t,
				images[0],
				regexp.MustCompile(`(?m)^go (\d+\.\d+)`).FindStringSubmatch(readFile(t, "../go.mod"))[1],
			)
		}
		for _, image := range images {
			assert.Regexp(t, `:v?\d+\.\d+\.\d+`, image)
		}
		assert.NotRegexp(t, `^(0|root|)(:|$)`, s.User, name)
		assert.Equal(t, name != "secrets", len(s.Healthcheck.Test) > 0, name)
		for _, port := range s.Ports {
			published[name] = append(published[name], withDefaults(port))
		}
	}
	assert.Equal(t, map[string][]string{
		"edge-1":  {"8080:8080"},
		"edge-2":  {"8082:8080"},
		"control": {"127.0.0.1:8081:8081"},
		"grafana": {"127.0.0.1:3000:3000"},
	}, published)
}

func withDefaults(text string) string {
	return strings.ReplaceAll(regexp.MustCompile(`\$\{\w+:-([^}]*)\}`).ReplaceAllString(text, "$1"), "$$", "$")
}

// A composeHost runs the Compose services as local processes. Each service gets a folder in place of its root file
// system, and free loopback ports in place of its own ports.
type composeHost struct {
	*system
	services map[string]service
	addrs    map[string]string
}

func (h *composeHost) addr(service, port string) string {
	h.addrs[service+":"+port] = cmp.Or(h.addrs[service+":"+port], testbed.FreeAddr())
	return h.addrs[service+":"+port]
}

var (
	containerPort = regexp.MustCompile(`(?:([\w.-]+):)?\b(3306|6379|4222|8222|8080|8081|8443|9090)\b`)
	containerPath = regexp.MustCompile(`(^|[\s=])(/(?:secrets|data|certs|etc|prometheus)\b)`)
)

// localize replaces the container paths and ports in a service's argument, variable or file with local ones.
func (h *composeHost) localize(name, text string) string {
	text = containerPort.ReplaceAllStringFunc(text, func(found string) string {
		host, port, named := strings.Cut(found, ":")
		if _, other := h.services[host]; other {
			return h.addr(host, port)
		}
		if named {
			return h.addr(name, port)
		}
		return testbed.Port(h.addr(name, found))
	})
	return containerPath.ReplaceAllString(
		strings.ReplaceAll(text, "0.0.0.0", "127.0.0.1"),
		"${1}"+filepath.Join(h.Dir, "root-"+name)+"$2",
	)
}

// mount links a service's writable volumes into its folder, and copies its read-only volumes there.
func (h *composeHost) mount(name string) {
	for _, volume := range h.services[name].Volumes {
		parts := strings.Split(volume, ":")
		source := filepath.Join(h.Dir, "volumes", parts[0])
		target := filepath.Join(h.Dir, "root-"+name, parts[1])
		if strings.HasPrefix(parts[0], "./deploy") {
			source = filepath.Join("..", parts[0])
		}
		if len(parts) == 2 {
			require.NoError(
				h,
				errors.Join(
					os.MkdirAll(source, 0o700),
					os.MkdirAll(filepath.Dir(target), 0o700),
					os.Symlink(source, target),
				),
			)
			continue
		}
		require.NoError(h, filepath.WalkDir(source, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				text := readFile(h.T, path)
				if !strings.HasPrefix(text, "-----BEGIN") {
					text = strings.ReplaceAll(h.localize(name, text), "_interval: 15s", "_interval: 1s")
				}
				writeFile(h.T, text, target, strings.TrimPrefix(path, source))
			}
			return err
		}))
	}
}

func (h *composeHost) localizeArgs(name string, words ...[]string) (local []string) {
	for _, word := range slices.Concat(words...) {
		local = append(local, h.localize(name, withDefaults(word)))
	}
	return local
}

func (h *composeHost) healthCheck(name string) func(context.Context) error {
	check := h.localizeArgs(name, h.services[name].Healthcheck.Test)
	if check[0] == "CMD-SHELL" {
		check = []string{"CMD", "sh", "-c", check[1]}
	}
	return func(ctx context.Context) error {
		command := exec.CommandContext(ctx, check[1], check[2:]...)
		command.Env = append(testbed.Environ(), "no_proxy=127.0.0.1")
		return command.Run()
	}
}

// up starts a service, and waits until its health check passes. program is the entry point of a third-party image.
func (h *composeHost) up(name string, program ...string) *testbed.Process {
	s := h.services[name]
	if s.Image == "" {
		dockerfile := readFile(h.T, "..", s.Build.Dockerfile)
		program = regexp.MustCompile(`ENTRYPOINT \["(.*)"\]`).FindStringSubmatch(dockerfile)[1:]
	}
	h.mount(name)
	command := h.localizeArgs(name, program, s.Command)
	if built, err := exec.LookPath(filepath.Join(bin, command[0])); err == nil {
		command[0] = built
	}
	p := h.Add(name, command, h.healthCheck(name))
	for variable, value := range s.Environment {
		p.Env = append(p.Env, h.localizeArgs(name, []string{variable + "=" + value})...)
	}
	p.Dir = h.TempDir()
	p.Env = append(p.Env, "EDGELINK_DRAIN=0s", "EDGELINK_NGINX_WORKERS=1")
	h.start(p)
	return p
}

func (h *composeHost) secret(name string) string {
	return strings.TrimSpace(readFile(h.T, h.Dir, "volumes", name))
}

func TestTheComposeFileStartsTheRealPrograms(t *testing.T) {
	t.Parallel()
	h := &composeHost{
		&system{T: t, Stack: &testbed.Stack{Bed: openBed(t)}},
		readCompose(t, "docker-compose.yml"),
		map[string]string{},
	}
	authority, err := testbed.NewAuthority(h.Dir)
	require.NoError(t, err)
	require.NoError(
		t,
		authority.Issue(
			filepath.Join(h.Dir, "volumes/certs/a.crt"),
			filepath.Join(h.Dir, "volumes/certs/a.key"),
			"a",
			"sho.rt",
		),
	)
	for name, more := range readCompose(t, "deploy/docker/https.yml") {
		s := h.services[name]
		maps.Copy(s.Environment, more.Environment)
		s.Volumes = append(s.Volumes, more.Volumes...)
		h.services[name] = s
	}
	// The dashboard has a panel for a replica.
	h.services["control"].Environment["EDGELINK_MYSQL_REPLICA_FILE"] = "/secrets/mysql"

	h.mount("secrets")
	makeSecrets := func() string {
		entry := h.localizeArgs("secrets", h.services["secrets"].Entrypoint)
		out, err := exec.CommandContext(t.Context(), "../deploy/docker/"+filepath.Base(entry[0]), entry[1:]...).
			CombinedOutput()
		require.NoError(t, err, "%s", out)
		return h.secret("secrets-control/admin-key")
	}
	require.Equal(t, makeSecrets(), makeSecrets(), "they are made once")

	h.MySQL, err = h.StartMySQLWith(
		t.Context(),
		"mysql",
		h.addr("mysql", "3306"),
		// An upgrade runs the file a second time.
		strings.Repeat(h.secret("secrets-mysql/edgelink.sql")+"\n", 2),
		h.localizeArgs("mysql", h.services["mysql"].Command[1:])...)
	require.NoError(t, err)
	require.NoError(t, h.healthCheck("mysql")(t.Context()))
	h.up("redis")
	h.up("nats")
	h.control = &testbed.Control{
		Process: h.up("control"),
		API:     testbed.API{URL: "http://" + h.addr("control", "8081"), Key: h.secret("secrets-control/admin-key")},
	}
	for _, name := range []string{"edge-1", "edge-2"} {
		h.edges = append(h.edges, &edge{Process: h.up(name), Site: testbed.Site{URL: "http://" + h.addr(name, "8080")}})
	}
	h.up("prometheus", "prometheus")

	l := h.write("POST", "", fields{"url": secret, "max_clicks": 10})
	h.expect(l.Code, 302, secret, "User-Agent", weChat)
	h.awaitClicks(l, 2)
	h.call("GET", "/tiers?short_url="+url.QueryEscape(l.ShortURL), nil)
	h.shell().run("doctor")
	assert.Contains(t, h.control.Log(), "/setup/")
	for _, p := range []*testbed.Process{h.control.Process, h.edges[0].Process} {
		written, _ := os.ReadDir(p.Dir)
		assert.Empty(t, written, "the root of %s is read-only", p.Name)
		assert.NotContains(t, p.Log(), "Violation")
	}

	h.checkEdgesRightsInMySQL()
	h.checkEdgesRightsInNATS()
	h.checkMonitoring()
}

func (h *composeHost) checkEdgesRightsInMySQL() {
	asEdge, err := sql.Open("mysql", h.localize("edge-1", h.secret("secrets-edge/mysql")))
	require.NoError(h, err)
	defer asEdge.Close()
	forbidden := []string{"SELECT * FROM users", "DELETE FROM links", "CREATE TABLE IF NOT EXISTS links (id INT)"}
	for _, statement := range forbidden {
		_, err := asEdge.ExecContext(h.Context(), statement)
		assert.ErrorContains(h, err, "command denied", statement)
	}
}

func (h *composeHost) checkEdgesRightsInNATS() {
	refusals := make(chan error, 10)
	control, err := nats.Connect(h.localize("control", h.secret("secrets-control/nats")))
	require.NoError(h, err)
	defer control.Close()
	asEdge, err := nats.Connect(
		h.localize("edge-1", h.secret("secrets-edge/nats")),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { refusals <- err }),
	)
	require.NoError(h, err)
	defer asEdge.Close()
	changes, err := control.SubscribeSync(wire.ChangesSubject)
	require.NoError(h, errors.Join(err, control.Flush()))

	require.NoError(h, asEdge.Publish(wire.ChangesSubject, []byte("forged")))
	require.NoError(h, asEdge.Publish("$JS.API.STREAM.DELETE.EDGELINK_CLICKS", nil))
	_, err = asEdge.SubscribeSync("_INBOX.>")
	require.NoError(h, errors.Join(err, asEdge.Flush()))
	h.eventually("all three are refused", func() bool { return len(refusals) == 3 })
	assert.ErrorIs(h, <-refusals, nats.ErrPermissionViolation)

	l := h.create("https://example.com/genuine")
	heard, err := changes.NextMsg(time.Minute)
	require.NoError(h, err)
	assert.Contains(h, string(heard.Data), l.URL)
}

// checkMonitoring requires data for each query of the dashboard, and for each metric that the alerts use.
func (h *composeHost) checkMonitoring() {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	require.NoError(h, json.Unmarshal([]byte(readFile(h.T, "../deploy/grafana/dashboards/edgelink.json")), &dashboard))
	queries := regexp.MustCompile(`edgelink_\w+`).FindAllString(readFile(h.T, "../deploy/prometheus/alerts.yml"), -1)
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, strings.ReplaceAll(target.Expr, "$__rate_interval", "1m"))
		}
	}
	require.Greater(h, len(queries), 40)

	h.call("POST", "/domains", fields{"domain": "cdn.example", "codes": fields{"strategy": "random"}})
	h.call("PATCH", "/domains/cdn.example", fields{
		"cdn": fields{"provider": "varnish", "cache": true, "purge": fields{"urls": []string{h.control.URL}}},
	})
	l := h.create(secret)
	prometheus := "http://" + h.addr("prometheus", "9090") + "/api/v1/"
	for _, query := range queries {
		h.eventually("Prometheus has data for "+query, func() bool {
			h.expect(l.Code, 302, secret)
			r := h.request("POST", prometheus+"query", url.Values{"query": {query}}.Encode())
			require.Equal(h, 200, r.Status, r.Body)
			return strings.Contains(r.Body, `"value"`)
		})
	}
	assert.NotContains(
		h,
		h.request("POST", prometheus+"series", url.Values{"match[]": {`{job=~".+"}`}}.Encode()).Body,
		l.Code,
	)
	assert.Contains(h, h.request("GET", prometheus+"rules", "").Body, "EdgelinkErrors")
	assert.Equal(h, 401, h.request("GET", h.control.URL+"/metrics", "").Status, "without the token")
	for _, path := range []string{"/metrics", "/status"} {
		assert.Equal(h, 401, h.request("GET", "http://"+h.addr("edge-1", "8081")+path, "").Status, "without the token")
	}
}
