// Package release reports the version of the running program, from the build information that Go embeds in it.
package release

import (
	"runtime/debug"
	"strings"
)

// commitDigits is how much of a commit's hash Go puts into a pseudo-version.
const commitDigits = 12

// Version returns this program's release, and the commit that it was built from.
func Version() string {
	build, ok := debug.ReadBuildInfo()
	if !ok {
		return "unknown"
	}
	return formatVersion(build)
}

func formatVersion(build *debug.BuildInfo) string {
	version := build.Main.Version
	for _, setting := range build.Settings {
		commit := setting.Value[:min(commitDigits, len(setting.Value))]
		if setting.Key == "vcs.revision" && !strings.Contains(version, commit) {
			return version + " (" + commit + ")"
		}
	}
	return version
}
