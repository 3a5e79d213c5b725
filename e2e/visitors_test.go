package e2e

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
)

// sendRaw sends a request target that an HTTP client would refuse or tidy up.
func (sys *system) sendRaw(e *edge, target string) testbed.Reply {
	conn, err := new(net.Dialer).DialContext(sys.Context(), "tcp", strings.TrimPrefix(e.URL, "http://"))
	require.NoError(sys, err)
	defer conn.Close()
	_, err = fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: sho.rt\r\n\r\n", target)
	require.NoError(sys, err)
	res, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(sys, err)
	defer res.Body.Close()
	return testbed.Reply{Status: res.StatusCode, Header: res.Header}
}

func TestVisitorsGetTheSameWithAndWithoutNginx(t *testing.T) {
	sys := newSystem(t)
	plain := sys.startEdge("plain", "--nginx=false")
	withNginx := sys.edges[:2]
	makeHot := func(links ...testbed.Link) {
		sys.edges = withNginx
		sys.makeHot(links...)
		sys.edges = []*edge{withNginx[0], withNginx[1], plain}
	}
	custom := func(code string) testbed.Link {
		return sys.write("POST", "", fields{"url": "https://example.com/?code=" + code, "code": code})
	}
	step := func(name string, fn func(t *testing.T)) {
		t.Run(name, func(sub *testing.T) {
			sys.T = sub
			defer func() { sys.T = t }()
			fn(sub)
		})
	}

	step("destinations arrive byte for byte from every tier", func(t *testing.T) {
		for _, url := range []string{
			"https://example.com/c%2B%2B.png?sig=ab%2Bcd%3D",
			"https://example.com/find?q=red+shoes&x+y",
			"https://example.com/out?to=https%3A%2F%2Fexample.org%2F%3Fq%3Da%2520b&id=7",
			"https://example.com/?z=1&user.id=5&tag=a&tag=b&empty=&print#p2",
			`https://example.com/?f[0]=a|b&t={x:1}&r=[^a]&$host=\n`,
			"https://example.com/" + strings.Repeat("a", 8192-20),
			"mailto:team@example.com",
			"myapp://open?id=42",
		} {
			l := sys.create(url)
			require.Equal(t, url, l.URL)
			// The first visit is cold, the second is answered from memory, and the third from the cache.
			for range 3 {
				sys.expect(l.Code, 302, url)
			}
			makeHot(l)
		}
	})

	step("codes are exact", func(*testing.T) {
		var links []testbed.Link
		customCodes := []string{
			"Sale", "sale", "🍕", "🍔", "活动", "my-link_v1.2", "guide.pdf", "2025/report", "api", "admin",
			"api/v1/links", "007", "7",
		}
		for _, code := range customCodes {
			links = append(links, custom(code))
		}
		makeHot(links...)
		for _, l := range links {
			sys.expect(strings.TrimPrefix(l.ShortURL, "https://sho.rt/"), 302, l.URL)
		}
		sys.expect("SALE", 404, "")
	})

	step("text after a link is forgiven, and never cached", func(*testing.T) {
		promo := custom("promo")
		sms := custom("aB3xK9")
		for range 4 {
			untidyPaths := []string{"promo/", "promo.", "promo)", "promo。", "promo?fbclid=abc", "/promo", "x/../promo"}
			for _, path := range untidyPaths {
				sys.expect(path, 302, promo.URL)
			}
			sys.expect("aB3xK9，退订回T", 302, sms.URL)
			sys.expect("aB3xK9退订回T", 302, sms.URL)
		}
		sys.expect("aB3xK9退订回T", 302, custom("aB3xK9退订回T").URL)
		sys.write("POST", "/"+promo.ID+"/disable", nil)
		sys.expect("promo。", 410, "")
		sys.expect("promo/", 410, "")
	})

	step("an odd path cannot put one link's answer under another's code", func(t *testing.T) {
		victim := custom("victim")
		other := custom("other")
		for _, e := range sys.edges {
			for range 3 {
				sys.visit(e, other.Code)
				sys.sendRaw(e, "/victim#/../other")
				sys.sendRaw(e, "/victim%3F/../other")
			}
			assert.Equal(t, victim.URL, sys.visit(e, victim.Code).Location())
			assert.Empty(t, sys.sendRaw(e, "/victim%0d%0aX-Injected:%201").Header.Get("X-Injected"))
		}
	})

	step("junk gets a 4xx", func(t *testing.T) {
		for _, e := range sys.edges {
			for _, target := range []string{
				"/", "/%FF%FE", "/%25", "/%00", "/" + strings.Repeat("a", 5000), "/wp-login.php", "/../../etc/passwd",
				"/-/pages/unavailable.en.html", "/status", "/healthz", "/api/v1/edges", "/.well-known/x",
			} {
				assert.InDelta(t, 450, sys.sendRaw(e, target).Status, 50, "%.30s on %s", target, e.Name)
			}
		}
	})

	step("only GET and HEAD follow a link", func(t *testing.T) {
		l := custom("methods")
		makeHot(l)
		for _, e := range sys.edges {
			for method, want := range map[string]int{"GET": 302, "HEAD": 302, "POST": 405, "DELETE": 405} {
				r, err := testbed.Send(t.Context(), method, e.URL+"/methods", nil)
				require.NoError(t, err)
				assert.Equal(t, want, r.Status, "%s on %s", method, e.Name)
				assert.Equal(t, []string{"private, no-store"}, r.Header.Values("Cache-Control"))
				assert.Empty(t, r.Header.Get("X-Edgelink-Link"))
				assert.Equal(t, map[int]string{405: "GET, HEAD"}[want], r.Header.Get("Allow"))
			}
			form, err := testbed.Send(t.Context(), "PUT", e.URL+"/-/report", nil)
			require.NoError(t, err)
			assert.Equal(t, "GET, HEAD, POST", form.Header.Get("Allow"))
			assert.Equal(t, 200, sys.visit(e, "robots.txt").Status)
		}
	})

	step("each domain has its own codes", func(t *testing.T) {
		first := custom("both")
		makeHot(first)
		// The host is not yet a known domain.
		sys.expect("both", 302, first.URL, "Host", "xn--krz-hoa.example")
		var added testbed.Link
		require.NoError(
			t,
			sys.control.Call(t.Context(), "POST", "/api/v1/domains", fields{"domain": "kürz.example"}, &added),
		)
		sys.awaitConfirmed(added.Receipt)
		sys.expect("both", 404, "", "Host", "xn--krz-hoa.example")

		second := sys.write("POST", "", fields{
			"url":    "https://example.com/second",
			"code":   "both",
			"domain": "KÜRZ.example",
		})
		makeHot(second)
		sys.expect("both", 302, second.URL, "Host", "XN--krz-hoa.example.:8080")
		sys.expect("both", 302, first.URL, "Host", "sho.rt")
	})

	step("a code can be edited, deleted and made again", func(t *testing.T) {
		l := custom("again")
		makeHot(l)
		sys.write("PATCH", "/"+l.ID, fields{"url": "https://example.com/new"})
		sys.expect("again", 302, "https://example.com/new")
		sys.write("DELETE", "/"+l.ID, nil)
		sys.expect("again", 404, "")
		third := sys.write("POST", "", fields{"url": "https://example.com/third", "code": "again"})
		sys.expect("again", 302, third.URL)
		assert.NotEqual(t, l.ID, third.ID)
	})

	step("pages say what is wrong in the visitor's language, and nothing more", func(t *testing.T) {
		gone := sys.write("POST", "", fields{"url": "https://example.com/secret", "expires_at": "2020-01-01T00:00:00Z"})
		off := sys.write("POST", "/"+sys.create("https://example.com/secret").ID+"/disable", fields{"reason": "secret"})
		for code, words := range map[string][2]string{
			"nosuch": {"not found", "不存在"}, gone.Code: {"expired", "已过期"}, off.Code: {"disabled", "已停用"},
		} {
			for _, e := range sys.edges {
				for i, language := range []string{"en-GB,en;q=0.9", "zh-CN,zh;q=0.9"} {
					r := sys.visit(e, code, "Accept-Language", language)
					assert.Regexp(t, "(?s)<h1>[^<]*"+words[i], r.Body)
					assert.NotContains(t, r.Body, words[1-i])
					assert.NotContains(t, r.Body, "secret")
					assert.Equal(t, "text/html; charset=utf-8", r.Header.Get("Content-Type"))
				}
			}
		}
	})

	step("nginx and the agent write the same log line", func(t *testing.T) {
		l := custom("日志")
		makeHot(l)
		want := "\t302\t" + l.ID + ":1/日志\t" + l.URL + "\tGET\t127.0.0.1\tchannel=sms\thttps://example.org/\t" +
			`a\tb \"c\" \\ ` + "\xff\tprefetch\t81.2.69.142\t\t\t\t"
		for _, e := range sys.edges {
			sys.visit(e, "日志?channel=sms", "User-Agent", "a\tb \"c\" \\ \xff", "Referer", "https://example.org/",
				"X-Forwarded-For", "81.2.69.142", "Sec-Purpose", "prefetch")
			sys.eventually(e.Name+" has logged "+want, func() bool {
				text, err := os.ReadFile(filepath.Join(e.Data, "spool", "current"))
				require.NoError(t, err)
				return strings.Contains(string(text), want)
			})
			assert.Zero(t, sys.status(e).BadLogLines)
		}
	})
}

func TestALinkExpiresByTheClockAtEveryTier(t *testing.T) {
	sys := newDirectSystem(t, hotSetOnly, "--hot-links=1")
	hot := sys.create("https://example.com/hot")
	warm := sys.create("https://example.com/warm")
	sys.makeHot(hot)
	// These visits keep the link in the hot set.
	sys.visitAll(sys.edges[0], 2000, 302, func(int) string { return hot.Code })

	expiry := time.Now().Add(6 * time.Second).Truncate(time.Millisecond)
	for _, l := range []testbed.Link{hot, warm} {
		sys.write("PATCH", "/"+l.ID, fields{"expires_at": expiry})
	}
	// The control plane is stopped, so no job can be what expires the links.
	sys.control.Stop()

	tiers := map[string]bool{}
	for time.Now().Before(expiry.Add(300 * time.Millisecond)) {
		for _, l := range []testbed.Link{hot, warm} {
			asked := time.Now()
			r := sys.visit(sys.edges[0], l.Code)
			if r.Status == 302 {
				require.True(
					t,
					asked.Before(expiry),
					"%s after the expiry, from the tier %q",
					asked.Sub(expiry),
					r.Tier(),
				)
				tiers[r.Tier()] = true
			} else {
				require.Equal(t, 410, r.Status)
				require.False(t, time.Now().Before(expiry), "too early")
			}
		}
		time.Sleep(5 * time.Millisecond)
	}
	assert.Subset(t, tiers, map[string]bool{"hot": true, "cache": true, "memory": true})
}
