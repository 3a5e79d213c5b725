package console

import (
	"crypto/rand"
	"fmt"
	"html/template"
	"io/fs"
	"net/url"
	"path"
	"strings"
	"sync"
	"unicode"

	"github.com/cespare/xxhash/v2"
	"github.com/dustin/go-humanize"

	"github.com/edgelink/edgelink/controlplane/internal/outbound/webhooks"
	"github.com/edgelink/edgelink/internal/link"
)

// parsePages returns a function for each page, which on first use parses the page's template together with the shared
// partial templates.
func parsePages(funcs template.FuncMap) map[string]func() *template.Template {
	pages := map[string]func() *template.Template{}
	for _, file := range must(fs.Glob(files, "templates/*.html")) {
		pages[strings.TrimSuffix(path.Base(file), ".html")] = sync.OnceValue(func() *template.Template {
			return must(template.New("").Funcs(funcs).ParseFS(files, "templates/parts/*.html", file))
		})
	}
	return pages
}

// funcs returns the functions that templates can call, in this language.
func (l *language) funcs(a assets) template.FuncMap {
	return template.FuncMap{
		"t":              l.t,
		"name":           l.name,
		"number":         l.number,
		"sentence":       l.sentence,
		"message":        l.message,
		"who":            l.who,
		"reason":         l.reason,
		"choices":        l.choices,
		"asset":          a.url,
		"displayURL":     displayURL,
		"readable":       link.Readable,
		"initial":        initial,
		"tint":           tint,
		"size":           formatBytes,
		"destinations":   destinationsOf,
		"mainHost":       mainHost,
		"disabledValues": disabledValues,
		"memberValues":   memberValues,
		"userValues":     userValues,
		"feedValues":     feedValues,
		"percent":        formatPercent[int],
		"nonce":          rand.Text,
		"join":           strings.Join,
		"pathescape":     url.PathEscape,
		"workspace":      workspacePath,
		"webhookEvents":  webhooks.EventTypes,
		"add":            func(a, b int) int { return a + b },
		"strings":        func(all ...string) []string { return all },
	}
}

// displayURL returns a URL in its readable form, without "http://" or "https://".
func displayURL(address string) string {
	return strings.TrimPrefix(strings.TrimPrefix(link.Readable(address), "https://"), "http://")
}

// initial returns the letter for the avatar of a name or a host. The console never fetches a site's icon.
func initial(name string) string {
	for _, r := range link.TrimWWW(name) {
		return string(unicode.ToUpper(r))
	}
	return "·"
}

// tint picks one of the style sheet's six colours for a name.
func tint(name string) uint64 { return xxhash.Sum64String(name) % 6 }

// formatPercent returns part as a percentage of whole. It has a decimal place below 10% and above 99%.
func formatPercent[N int | int64](part, whole N) string {
	percent := 100 * float64(part) / float64(max(whole, 1))
	if percent > 0 && percent < 10 || percent > 99 && percent < 100 {
		return fmt.Sprintf("%.1f%%", percent)
	}
	return fmt.Sprintf("%.0f%%", percent)
}

func formatBytes(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }
