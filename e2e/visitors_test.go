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
func (w *world) sendRaw(e *edge, target string) testbed.Reply {
	conn, err := new(net.Dialer).DialContext(w.Context(), "tcp", strings.TrimPrefix(e.URL, "http://"))
	require.NoError(w, err)
	defer conn.Close()
	_, err = fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: sho.rt\r\n\r\n", target)
	require.NoError(w, err)
	res, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(w, err)
	defer res.Body.Close()
	return testbed.Reply{Status: res.StatusCode, Header: res.Header}
}

func TestVisitorsGetTheSameWithAndWithoutNginx(t *testing.T) {
	w := newWorld(t)
	plain := w.join("plain", "--nginx=false")
	withNginx := w.edges[:2]
	heat := func(links ...testbed.Link) {
		w.edges = withNginx
		w.heat(links...)
		w.edges = []*edge{withNginx[0], withNginx[1], plain}
	}
	custom := func(code string) testbed.Link {
		return w.write("POST", "", fields{"url": "https://example.com/?code=" + code, "code": code})
	}
	step := func(name string, fn func(t *testing.T)) {
		t.Run(name, func(sub *testing.T) {
			w.T = sub
			defer func() { w.T = t }()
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
			l := w.create(url)
			require.Equal(t, url, l.URL)
			for range 3 { // cold, from memory, cached
				w.expect(l.Code, 302, url)
			}
			heat(l)
		}
	})

	step("codes are exact", func(*testing.T) {
		var links []testbed.Link
		for _, code := range []string{"Sale", "sale", "🍕", "🍔", "活动", "my-link_v1.2", "guide.pdf", "2025/report", "api", "admin", "api/v1/links", "007", "7"} {
			links = append(links, custom(code))
		}
		heat(links...)
		for _, l := range links {
			w.expect(strings.TrimPrefix(l.ShortURL, "https://sho.rt/"), 302, l.URL)
		}
		w.expect("SALE", 404, "")
	})

	step("text after a link is forgiven, and never cached", func(*testing.T) {
		promo := custom("promo")
		sms := custom("aB3xK9")
		for range 4 {
			for _, path := range []string{"promo/", "promo.", "promo)", "promo。", "promo?fbclid=abc", "/promo", "x/../promo"} {
				w.expect(path, 302, promo.URL)
			}
			w.expect("aB3xK9，退订回T", 302, sms.URL)
			w.expect("aB3xK9退订回T", 302, sms.URL)
		}
		w.expect("aB3xK9退订回T", 302, custom("aB3xK9退订回T").URL)
		w.write("POST", "/"+promo.ID+"/disable", nil)
		w.expect("promo。", 410, "")
		w.expect("promo/", 410, "")
	})

	step("an odd path cannot put one link's answer under another's code", func(t *testing.T) {
		victim := custom("victim")
		other := custom("other")
		for _, e := range w.edges {
			for range 3 {
				w.visit(e, other.Code)
				w.sendRaw(e, "/victim#/../other")
				w.sendRaw(e, "/victim%3F/../other")
			}
			assert.Equal(t, victim.URL, w.visit(e, victim.Code).Location())
			assert.Empty(t, w.sendRaw(e, "/victim%0d%0aX-Injected:%201").Header.Get("X-Injected"))
		}
	})

	step("junk gets a 4xx", func(t *testing.T) {
		for _, e := range w.edges {
			for _, target := range []string{
				"/", "/%FF%FE", "/%", "/%00", "/" + strings.Repeat("a", 5000), "/wp-login.php", "/../../etc/passwd",
				"/-/pages/unavailable.en.html", "/status", "/healthz", "/api/v1/edges", "/.well-known/x",
			} {
				assert.InDelta(t, 450, w.sendRaw(e, target).Status, 50, "%.30s on %s", target, e.Name)
			}
		}
	})

	step("only GET and HEAD follow a link", func(t *testing.T) {
		l := custom("methods")
		heat(l)
		for _, e := range w.edges {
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
			assert.Equal(t, 200, w.visit(e, "robots.txt").Status)
		}
	})

	step("each domain has its own codes", func(t *testing.T) {
		first := custom("both")
		heat(first)
		w.expect("both", 302, first.URL, "Host", "xn--krz-hoa.example") // unknown so far
		var added testbed.Link
		require.NoError(
			t,
			w.control.Call(t.Context(), "POST", "/api/v1/domains", fields{"domain": "kürz.example"}, &added),
		)
		w.awaitConfirmed(added.Receipt)
		w.expect("both", 404, "", "Host", "xn--krz-hoa.example")

		second := w.write(
			"POST",
			"",
			fields{"url": "https://example.com/second", "code": "both", "domain": "KÜRZ.example"},
		)
		heat(second)
		w.expect("both", 302, second.URL, "Host", "XN--krz-hoa.example.:8080")
		w.expect("both", 302, first.URL, "Host", "sho.rt")
	})

	step("a code can be edited, deleted and made again", func(t *testing.T) {
		l := custom("again")
		heat(l)
		w.write("PATCH", "/"+l.ID, fields{"url": "https://example.com/new"})
		w.expect("again", 302, "https://example.com/new")
		w.write("DELETE", "/"+l.ID, nil)
		w.expect("again", 404, "")
		third := w.write("POST", "", fields{"url": "https://example.com/third", "code": "again"})
		w.expect("again", 302, third.URL)
		assert.NotEqual(t, l.ID, third.ID)
	})

	step("pages say what is wrong in both languages, and nothing more", func(t *testing.T) {
		gone := w.write("POST", "", fields{"url": "https://example.com/secret", "expires_at": "2020-01-01T00:00:00Z"})
		off := w.write("POST", "/"+w.create("https://example.com/secret").ID+"/disable", fields{"reason": "secret"})
		for code, words := range map[string][2]string{
			"nosuch": {"not found", "不存在"}, gone.Code: {"expired", "已过期"}, off.Code: {"disabled", "已停用"},
		} {
			for _, e := range w.edges {
				for i, language := range []string{"en-GB,en;q=0.9", "zh-CN,zh;q=0.9"} {
					r := w.visit(e, code, "Accept-Language", language)
					assert.Regexp(t, "(?s)<h1>[^<]*"+words[i]+".*"+words[1-i], r.Body)
					assert.NotContains(t, r.Body, "secret")
					assert.Equal(t, "text/html; charset=utf-8", r.Header.Get("Content-Type"))
				}
			}
		}
	})

	step("nginx and the agent write the same log line", func(t *testing.T) {
		l := custom("日志")
		heat(l)
		want := "\t302\t" + l.ID + ":1/日志\t" + l.URL + "\tGET\t127.0.0.1\tchannel=sms\thttps://example.org/\t" +
			`a\tb \"c\" \\ ` + "\xff\tprefetch\t81.2.69.142\t\t\t\t"
		for _, e := range w.edges {
			w.visit(e, "日志?channel=sms", "User-Agent", "a\tb \"c\" \\ \xff", "Referer", "https://example.org/",
				"X-Forwarded-For", "81.2.69.142", "Sec-Purpose", "prefetch")
			w.eventually(e.Name+" has logged "+want, func() bool {
				text, err := os.ReadFile(filepath.Join(e.Data, "spool", "current"))
				require.NoError(t, err)
				return strings.Contains(string(text), want)
			})
			assert.Zero(t, w.status(e).BadLogLines)
		}
	})
}

func TestALinkExpiresByTheClockAtEveryTier(t *testing.T) {
	w := newWorld(t, "--hot-links=1")
	hot := w.create("https://example.com/hot")
	warm := w.create("https://example.com/warm")
	w.heat(hot)
	w.visitAll(w.edges[0], 2000, 302, func(int) string { return hot.Code }) // to keep its place

	expiry := time.Now().Add(6 * time.Second).Truncate(time.Millisecond)
	for _, l := range []testbed.Link{hot, warm} {
		w.write("PATCH", "/"+l.ID, fields{"expires_at": expiry})
	}
	w.control.Stop() // no job can be what ends them

	tiers := map[string]bool{}
	for time.Now().Before(expiry.Add(300 * time.Millisecond)) {
		for _, l := range []testbed.Link{hot, warm} {
			asked := time.Now()
			r := w.visit(w.edges[0], l.Code)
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
