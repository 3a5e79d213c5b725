// Package lua holds the modules that run inside an edge's nginx. Their tests are in edge/internal/nginx.
package lua

import "embed"

// Files holds the modules, under the paths by which they are required.
//
//go:embed edgelink/*.lua
var Files embed.FS
