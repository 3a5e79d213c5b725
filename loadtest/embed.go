// Package loadtest embeds the files that the benchmarks give to wrk and nginx.
package loadtest

import _ "embed"

// Visitors is the script for wrk.
//
//go:embed visitors.lua
var Visitors []byte

// Ceiling is the configuration of an nginx that only says "return 302", as a
// text/template.
//
//go:embed ceiling.conf
var Ceiling string
