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
	// version is a hash of the data. It is part of the asset's URL, so browsers can cache the asset forever.
	version string
}

// loadAssets concatenates the style sheets into one file and the scripts into another, in the order of their names.
func loadAssets() assets {
	all := assets{}
	patterns := map[string]string{"console.css": "*.css", "console.js": "*.js", "icon.svg": "icon.svg"}
	for name, pattern := range patterns {
		var data []byte
		for _, part := range must(fs.Glob(files, "static/"+pattern)) {
			data = append(data, must(files.ReadFile(part))...)
		}
		all[name] = asset{data: data, version: fmt.Sprintf("%.6x", sha256.Sum256(data))}
	}
	return all
}

// must panics on an error. It is only for calls that fail if the embedded files are broken.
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
	// A request for another version comes from a page of another release, and its response must not be cached.
	if r.URL.Query().Get("v") == a.version {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeContent(w, r, r.PathValue("name"), time.Time{}, bytes.NewReader(a.data))
}
