// Package nginx holds the configuration with which an edge runs nginx.
package nginx

import "embed"

// Files holds nginx.conf, a text/template, and the files that it includes.
//
//go:embed *.conf
var Files embed.FS
