package e2e

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/testbed"
)

// A browser is headless Chromium, which can reach loopback and nothing else. Any error, warning or policy violation in
// its console fails the test.
type browser struct {
	*testing.T
	ctx context.Context

	mu sync.Mutex
	// refusals are the statuses that the test is about to provoke, which Chromium logs.
	refusals []string
	// toleratesFailures is set while the server is broken on purpose, so that any number of requests may fail.
	toleratesFailures atomic.Bool
	// prompts counts how often a page has asked for confirmation before leaving. The browser always stays.
	prompts atomic.Int32
}

func newBrowser(t *testing.T) *browser {
	program, err := testbed.Find(cmp.Or(os.Getenv("EDGELINK_TEST_CHROMIUM"), "chromium"))
	require.NoError(t, err)
	options := append(
		chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program),
		chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("accept-lang", "en"),
		chromedp.Flag("hide-scrollbars", true),
	)
	ctx, quit := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := &browser{T: t, ctx: ctx}
	messages := chromedp.Console(ctx)
	var listening sync.WaitGroup
	listening.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			b.onConsoleMessage(m)
		}
	})
	dialogs := chromedp.Events(ctx, page.JavascriptDialogOpening)
	listening.Go(func() {
		for _, err := range dialogs {
			if err != nil {
				return
			}
			_, _ = chromedp.Call(ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{})
			b.prompts.Add(1)
		}
	})
	t.Cleanup(func() {
		closeTab()
		quit()
		listening.Wait()
	})
	_, err = chromedp.Call(ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{
		TimezoneID: "Asia/Shanghai",
	})
	require.NoError(t, err)
	b.do(chromedp.EmulateViewport(wide, tall))
	return b
}

const wide, narrow, tall = 1280, 375, 800

func (b *browser) onConsoleMessage(m chromedp.ConsoleMessage) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.refusals) > 0 && strings.Contains(m.Text, "status of "+b.refusals[0]) {
		b.refusals = b.refusals[1:]
		return
	}
	tolerated := b.toleratesFailures.Load() && strings.Contains(m.Text, "Failed to load")
	if m.Type != chromedp.ConsoleDebug && !tolerated {
		b.Errorf("the browser's console, for %s: %s", m.URL, m)
	}
}

func (b *browser) expectRefusal(status int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.refusals = append(b.refusals, strconv.Itoa(status))
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	require.NoError(b, chromedp.Do(ctx, steps...))
}

// find is a JavaScript function for the scripts below. It returns the first visible element that matches a selector or,
// after "=", a text or a label. While a dialog is open, it searches only the dialog.
const find = `const find = (what) => {
	const within = document.querySelector(":popover-open") ?? document, text = what.startsWith("=") && what.slice(1);
	const all = [...within.querySelectorAll(text ? "a, button, summary, label" : what)];
	return all.find((e) => e.checkVisibility() && !e.ariaHidden &&
		(!text || e.textContent.trim() === text || e.ariaLabel === text));
};`

func evaluate[T any](b *browser, script string, args ...any) (T, error) {
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	return chromedp.Run(
		ctx,
		chromedp.Evaluate[T](
			fmt.Sprintf("((...args) => { %s %s })(...%s)", find, script, plainjson.Encode(append([]any{}, args...))),
			chromedp.EvalAwaitPromise,
		),
	)
}

func (b *browser) evalString(script string, args ...any) string {
	b.Helper()
	text, err := evaluate[string](b, "return "+script, args...)
	require.NoError(b, err, "%v", args)
	return text
}

// await waits until a JavaScript condition holds. The condition never holds on a page that is being left.
func (b *browser) await(condition string, args ...any) {
	b.Helper()
	for deadline := time.Now().Add(8 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		holds, err := evaluate[bool](
			b,
			`return document.readyState === "complete" && !window.leaving && !!(`+condition+")",
			args...)
		if holds {
			return
		}
		if time.Now().After(deadline) {
			b.Fatalf("gave up waiting for %s with %q (%v) on:\n%s", condition, args, err, b.text("body"))
		}
	}
}

func (b *browser) open(address string) {
	b.Helper()
	b.do(chromedp.Navigate(address))
}

func (b *browser) text(what string) string {
	b.Helper()
	return b.evalString(`find(args[0])?.innerText ?? ""`, what)
}

func (b *browser) value(what string) string {
	b.Helper()
	return b.evalString(`find(args[0]).value`, what)
}

func (b *browser) awaitText(what, text string) {
	b.Helper()
	b.await(`find(args[0])?.innerText.includes(args[1])`, what, text)
}

func (b *browser) centerOf(what string) (x, y float64) {
	b.Helper()
	b.await(`find(args[0])`, what)
	at, err := evaluate[[2]float64](b, `const e = find(args[0]); e.scrollIntoView({block: "center"});
		const r = e.getClientRects()[0]; return [r.x + r.width / 2, r.y + r.height / 2]`, what)
	require.NoError(b, err)
	return at[0], at[1]
}

// click clicks each element in turn, and waits for any page fragment that the click requests.
func (b *browser) click(what ...string) {
	b.Helper()
	for _, one := range what {
		b.do(chromedp.MouseClickXY(b.centerOf(one)))
		b.await(`!document.querySelector("[aria-busy=true]")`)
	}
}

func (b *browser) hover(what string) {
	b.Helper()
	x, y := b.centerOf(what)
	b.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, x, y))
}

// markLeaving marks the page as being left. The mark is cleared if the page is shown again, as by the Back button.
const markLeaving = `String((window.leaving = true, addEventListener("pageshow", () => (window.leaving = false))))`

// leaveBy runs a step that loads another page, and waits until that page is loaded.
func (b *browser) leaveBy(step chromedp.Action[chromedp.Void]) {
	b.Helper()
	b.evalString(markLeaving)
	b.do(step)
	b.await("true")
}

func (b *browser) follow(what ...string) {
	b.Helper()
	for _, one := range what {
		b.leaveBy(chromedp.MouseClickXY(b.centerOf(one)))
	}
}

func (b *browser) enter() {
	b.Helper()
	b.leaveBy(chromedp.KeyEvent(kb.Enter))
}

func (b *browser) back() {
	b.Helper()
	b.evalString(markLeaving + ` + history.back()`)
	b.await("true")
}

// paste inserts text into the focused field.
func (b *browser) paste(text string) {
	b.Helper()
	b.await(`document.activeElement.matches("input, textarea")`)
	_, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text})
	require.NoError(b, err)
}

// fill takes pairs of field names and values, and leaves the focus in the last field.
func (b *browser) fill(pairs ...string) {
	b.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		field := pair[0]
		if !strings.ContainsAny(field, "#[") {
			field = fmt.Sprintf("[name=%q]", field)
		}
		b.await(`find(args[0])`, field)
		b.evalString(
			`(e => (e.focus(), e.value = args[1], e.dispatchEvent(new Event("change", {bubbles: true})), ""))(find(args[0]))`,
			field,
			pair[1],
		)
		b.await(`!document.querySelector("[aria-busy=true]")`)
	}
}

func (b *browser) chooseFile(name, content string) {
	b.Helper()
	path := filepath.Join(b.TempDir(), name)
	require.NoError(b, os.WriteFile(path, []byte(content), 0o600))
	b.do(chromedp.SetUploadFiles(chromedp.ID("file"), []string{path}))
	b.awaitText(".drop", name)
	b.await(`!document.querySelector("[aria-busy=true]")`)
}

// download fetches a link's target with the browser's session, and returns the body.
func (b *browser) download(what string) string {
	b.Helper()
	return b.evalString(`fetch(find(args[0]).href).then((answer) => answer.text())`, what)
}

func (b *browser) setUp(server *testbed.Process) {
	b.Helper()
	eventually(b.T, "it has printed the set-up link", func() bool { return server.SetupURL() != "" })
	b.open(server.SetupURL())
	b.checkPage("setup")
	b.fill("email", "ana@example.com", "password", "correct horse")
	b.enter()
}

// hostile is text that would add an element or run a script if a page did not escape it.
const hostile = `"'><img id=pwned src=x onerror=alert(1)>{{.}}`

// checkPage checks the layout, escaping and accessibility of the page at a narrow and a wide width. If
// EDGELINK_TEST_SCREENSHOTS names a folder, it saves screenshots there.
func (b *browser) checkPage(name string) {
	b.Helper()
	for _, width := range []int64{narrow, wide} {
		b.do(chromedp.EmulateViewport(width, tall))
		assert.Empty(b, b.evalString(`[
			document.documentElement.scrollWidth > innerWidth && "it is wider than the screen",
			[...document.querySelectorAll(".scroll")].some((e) => e.scrollWidth > e.clientWidth) &&
				"a table is wider than its card",
			document.documentElement.lang !== "en" &&
				new Set([...document.querySelectorAll(".tabs a")].map((e) => e.offsetTop)).size > 1 &&
				"a tab wraps",
			document.getElementById("pwned") && "text has become markup",
			document.querySelectorAll("h1").length !== 1 && "it does not have one heading",
			/%!|<no value>|ZgotmplZ|<nil>/.exec(document.body.outerHTML)?.[0],
			...[...document.querySelectorAll("input, select, textarea, button, a")]
				.filter((e) => e.checkVisibility() && !e.ariaHidden && !e.labels?.length && !e.ariaLabel &&
					!(e.matches("a, button") && e.textContent.trim()))
				.map((e) => "no name: " + e.outerHTML),
			...[...document.querySelectorAll("[id]")].map((e) => e.getAttribute("id"))
				.filter((id, i, all) => all.indexOf(id) < i).map((id) => "twice: #" + id),
			...performance.getEntriesByType("resource").map((r) => r.name)
				.filter((url) => !url.startsWith(location.origin + "/")),
		].filter(Boolean).join("\n")`), "%s at %d pixels", name, width)
		b.screenshot(name, width)
	}
}

func (b *browser) screenshot(name string, width int64) {
	folder := os.Getenv("EDGELINK_TEST_SCREENSHOTS")
	if folder == "" {
		return
	}
	for _, scheme := range []string{"dark", "light"} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		require.NoError(b, err)
		png, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		require.NoError(b, err)
		file := fmt.Sprintf(
			"%s.%s.%d.%s.png",
			name,
			b.evalString(`document.documentElement.lang.slice(0, 2)`),
			width,
			scheme,
		)
		require.NoError(b, os.WriteFile(filepath.Join(folder, file), png, 0o600))
	}
}

// setLanguage switches the language through the menu.
func (b *browser) setLanguage(language string) {
	b.Helper()
	b.click(".menu.end summary")
	b.follow("[name=language][value=" + language + "]")
}

// checkAllPages checks every page whose path needs no id, and the pages in more.
func (b *browser) checkAllPages(state string, more ...string) {
	b.Helper()
	base := regexp.MustCompile(`^.*/w/\d+`).FindString(b.evalString("location.href"))
	paths := []string{
		"/links", "/stats", "/live", "/imports", "/abuse", "/abuse/cases", "/abuse/lists", "/abuse/feeds",
		"/abuse/policy", "/abuse/audit", "/edges", "/abuse/standings", "/abuse/bots", "/settings",
		"/settings/members", "/settings/keys", "/settings/domains", "/settings/webhooks", "/settings/audit",
		"/settings/users", "/account",
	}
	for _, path := range append(paths, more...) {
		b.open(base + path)
		b.checkPage(state + regexp.MustCompile(`[\W\d]+`).ReplaceAllString(path, "-"))
	}
}

// checkAllPagesIn checks the pages in one language, or in both if screenshots are wanted. It leaves the console in
// English.
func (b *browser) checkAllPagesIn(language, state string, more ...string) {
	b.Helper()
	for _, each := range []string{"zh", "en"} {
		b.setLanguage(each)
		if each == language || os.Getenv("EDGELINK_TEST_SCREENSHOTS") != "" {
			b.checkAllPages(state, more...)
		}
	}
}
