// Package nginx holds the configuration with which an edge runs nginx.
package nginx

import "embed"

// Files holds nginx.conf and the files that it includes, each a text/template.
//
//go:embed *.conf
var Files embed.FS
