package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"time"
)

//go:embed static templates languages
var files embed.FS

const assetsPath = "/static/"

// assets has the static files by name.
type assets map[string]asset

type asset struct {
	data []byte
	// version changes with the data, so that browsers can keep it for good.
	version string
}

// loadAssets joins the style sheets into one, and the scripts into another.
func loadAssets() assets {
	all := assets{}
	for name, pattern := range map[string]string{"console.css": "*.css", "console.js": "*.js", "icon.svg": "icon.svg"} {
		var data []byte
		for _, part := range must(fs.Glob(files, "static/"+pattern)) {
			data = append(data, must(files.ReadFile(part))...)
		}
		all[name] = asset{data, fmt.Sprintf("%.6x", sha256.Sum256(data))}
	}
	return all
}

// must is for what can fail only if the embedded files are at fault.
func must[T any](value T, err error) T {
	if err != nil {
		panic(fmt.Sprintf("console: %v", err))
	}
	return value
}

func (all assets) url(name string) string { return assetsPath + name + "?v=" + all[name].version }

func (all assets) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a, found := all[r.PathValue("name")]
	if !found {
		http.NotFound(w, r)
		return
	}
	if r.URL.Query().Get("v") == a.version { // or else the page is from another release
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeContent(w, r, r.PathValue("name"), time.Time{}, bytes.NewReader(a.data))
}
