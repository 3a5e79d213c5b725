package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/edgelink/edgelink/internal/testbed"
)

// statusBytes reads a size, such as VmRSS, from the kernel's status of a process.
func statusBytes(t *testing.T, pid int, name string) uint64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	require.NoError(t, err)
	found := regexp.MustCompile(name + `:\s*(\d+) kB`).FindSubmatch(status)
	require.NotNil(t, found)
	kib, err := strconv.ParseUint(string(found[1]), 10, 64)
	require.NoError(t, err)
	return kib << 10
}

// A costlyRequest is small or within the limit on bytes, and would be large if it were expanded.
type costlyRequest struct {
	name, method, path, body string
	status                   int
}

func costlyAPIRequests() []costlyRequest {
	list := func(item string, n int) string { return "[" + strings.Repeat(item+",", n-1) + item + "]" }
	batch := func(link string, n int) string { return `{"links":` + list(link, n) + `}` }
	rules := func(rule string, n int) string { return `{"url":"a.example","rules":` + list(rule, n) + `}` }
	text := func(char string, n int) string { return `"` + strings.Repeat(char, n) + `"` }
	const batches = "/api/v1/links/batch"
	return []costlyRequest{
		{"numbers for links", "POST", batches, batch("0", 1<<20), 422},
		{"empty links", "POST", batches, batch("{}", 5<<20), 422},
		{"empty rules", "POST", batches, batch(rules("{}", 5000), 1000), 413},
		{"as many rules as fit", "POST", batches, batch(rules(`{"os":"ios","url":"a.example"}`, 11), 1000), 200},
		{
			"as many choices as fit",
			"POST",
			batches,
			batch(rules(`{"url":"a.example","region":`+list(`"a"`, 240)+`}`, 1), 1000),
			200,
		},
		{"long links that are refused", "POST", batches, batch(`{"url":`+text("a", 8200)+`}`, 1000), 200},
		{
			"as many patterns as fit",
			"POST",
			"/api/v1/lists/block/add",
			`{"patterns":` + list(text("a.", 1_000_000), 8) + `}`,
			422,
		},
		{"empty tags", "POST", batches, batch(`{"tags":`+list(`""`, 5<<20)+`}`, 1), 413},
		{
			"errors below a long name",
			"POST",
			batches,
			batch(rules(`{"query":{`+text("a", 1<<19)+`:`+list("0", 1<<20)+`}}`, 1), 1),
			422,
		},
		{"nesting", "POST", batches, strings.Repeat("[", 15<<20), 400},
		{"numbers for networks", "PUT", "/api/v1/bots", `{"networks":` + list("0", 7<<20) + `}`, 422},
		{"empty keywords", "PATCH", "/api/v1/policy", `{"keywords":` + list(`""`, 5<<20) + `}`, 413},
		{"empty patterns", "POST", "/api/v1/lists/block/add", `{"patterns":` + list(`""`, 5<<20) + `}`, 422},
		{"a long pattern", "POST", "/api/v1/lists/block/add", `{"patterns":[` + text("a.", 7<<20) + `]}`, 413},
		{
			"a list for a file",
			"PUT",
			"/api/v1/domains/sho.rt/files/a.txt",
			`{"content":` + list("{}", 5<<20) + `}`,
			422,
		},
		{"a list for an address", "POST", "/api/v1/sessions", `{"email":` + list("{}", 80_000) + `}`, 422},
	}
}

func costlyConsoleRequests() []costlyRequest {
	const create = "/w/1/links?do=create"
	var rows, fullRows strings.Builder
	for i := range 500 {
		fmt.Fprintf(&fullRows, "rules=rules%d&", i)
		const conditions = "device os browser app country region language query from until days hours"
		for condition := range strings.FieldsSeq(conditions) {
			fmt.Fprintf(&fullRows, "rules%d.has=%s&", i, condition)
		}
	}
	for i := range 9000 {
		fmt.Fprintf(&rows, "rules=rules%d&", i)
	}
	return []costlyRequest{
		{
			"one long rule many times",
			"POST",
			create,
			strings.Repeat("rules=rules0&", 250) + "rules0.country=" + strings.Repeat("a,", 40_000),
			422,
		},
		{
			"one long condition many times",
			"POST",
			create,
			"step=add+split&rules=rules0&" +
				strings.Repeat("rules0.has=region&", 9000) + "rules0.region=" + strings.Repeat("a", 900_000),
			422,
		},
		{
			"a long rule many times in the earlier form",
			"POST",
			create,
			"before=" + strings.Repeat("rules%3Drules0%26", 250) + "rules0.country%3D" + strings.Repeat("a,", 500_000),
			413,
		},
		{"many rules", "POST", create, rows.String(), 422},
		{"as many rules as a form holds", "POST", create, fullRows.String() + "step=add+split", 200},
		{
			"a title that is escaped when it is shown",
			"POST",
			create,
			"url=a.example&title=" + strings.Repeat(`"`, 1_000_000),
			422,
		},
		{"a long name of a rule", "POST", create, "step=add+split&rules=" + strings.Repeat("<", 1_000_000), 422},
		{"many tags", "POST", create, "tags=" + strings.Repeat("a,", 500_000), 413},
		{"many patterns", "POST", "/w/1/abuse/lists?do=add", "pattern=" + strings.Repeat("a\n", 500_000), 413},
		{"many keywords", "POST", "/w/1/abuse/policy?do=save", "keywords=" + strings.Repeat("a\n", 500_000), 413},
		{"many fields to sign in", "POST", "/sign-in?do=sign-in", strings.Repeat("a&", 1_000_000), 413},
	}
}

func TestNoRequestAddsMoreThan100MB(t *testing.T) {
	t.Parallel()
	const allowed, hardCap = 100_000_000, 1 << 30
	race := os.Getenv("EDGELINK_TEST_RACE") != "" // The race detector takes several times the memory.
	bed := openBed(t)
	server, _, api := serve(t, bed, "server", "--domain=sho.rt")
	api.Key = regexp.MustCompile(`el_\w+`).FindString(server.Log())
	const email, password = "ana@example.com", "correct horse"
	require.NoError(
		t,
		api.Call(
			t.Context(),
			"POST",
			"/api/v1/users",
			fields{"email": email, "password": password, "role": "admin"},
			nil,
		),
	)
	const formType = "application/x-www-form-urlencoded"
	form := []byte("email=" + email + "&password=" + password)
	signedIn, err := testbed.Send(t.Context(), "POST", api.URL+"/sign-in?do=sign-in", form, "Content-Type", formType)
	require.NoError(t, err)
	cookie, _, _ := strings.Cut(signedIn.Header.Get("Set-Cookie"), ";")

	for _, r := range append(costlyAPIRequests(), costlyConsoleRequests()...) {
		// The server is restarted, because a process could reuse freed memory and so hide the request's cost.
		server.Kill()
		require.NoError(t, server.Start(t.Context()))
		eventually(t, "the API answers", func() bool {
			return api.Call(t.Context(), "GET", "/api/v1/me", nil, nil) == nil
		})
		pid := server.PID()
		if !race {
			limit := statusBytes(t, pid, "VmData") + hardCap
			require.NoError(t, unix.Prlimit(pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: limit, Max: limit}, nil))
		}
		before := statusBytes(t, pid, "VmRSS")
		reply, err := testbed.Send(t.Context(), r.method, api.URL+r.path, []byte(r.body),
			"Authorization", "Bearer "+api.Key, "Cookie", cookie, "Content-Type", formType)
		if !assert.NoError(t, err, r.name) {
			continue
		}
		added := statusBytes(t, pid, "VmHWM") - before
		t.Logf("%s: %d KB of input added %d MB", r.name, len(r.body)/1000, added/1_000_000)
		assert.Equal(t, r.status, reply.Status, "%s: %.300s", r.name, reply.Body)
		assert.True(t, race || added <= allowed, "%s added %d bytes", r.name, added)
	}
}
