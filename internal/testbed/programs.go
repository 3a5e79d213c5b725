package testbed

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Environ returns the environment for a child process. It leaves out Edgelink's settings, which might point the
// child at a server that the testbed has not started, and adds [CoverageEnv].
func Environ() []string {
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "EDGELINK_") })
	return append(env, CoverageEnv()...)
}

// CoverageEnv returns the variable that makes a program from [Build] write its coverage to the folder
// EDGELINK_TEST_COVER. It returns nil if no coverage is wanted. A program writes its counters when it exits, so a
// killed process contributes none.
func CoverageEnv() []string {
	dir := coverageDir()
	if dir == "" {
		return nil
	}
	return []string{"GOCOVERDIR=" + dir}
}

// coverageDir returns EDGELINK_TEST_COVER as an absolute path, because children run in other folders.
func coverageDir() string {
	dir := os.Getenv("EDGELINK_TEST_COVER")
	if dir == "" {
		return ""
	}
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return dir
	}
	return absolute
}

// NATSServer is the import path of the NATS server's main package.
const NATSServer = "github.com/nats-io/nats-server/v2"

// Build compiles Edgelink's programs, the NATS server and any extra packages, and returns the folder of the binaries.
// Edgelink's programs get the race detector if EDGELINK_TEST_RACE is set, and coverage counters for the whole module
// if EDGELINK_TEST_COVER is set. Each combination has its own folder.
func Build(ctx context.Context, extraPackages ...string) (string, error) {
	checkout, err := findCheckout(ctx)
	if err != nil {
		return "", err
	}
	bin := filepath.Join(checkout, ".tools", "bin")
	flags := []string{"-race=false"}
	if os.Getenv("EDGELINK_TEST_RACE") != "" {
		bin += "-race"
		flags = []string{"-race"}
	}
	if dir := coverageDir(); dir != "" {
		if err := os.MkdirAll(dir, 0o750); err != nil {
			return "", err
		}
		bin += "-cover"
		flags = append(flags, "-cover", "-coverpkg=./...")
	}
	for _, targets := range [][]string{append(flags, "./cmd/..."), append(extraPackages, NATSServer)} {
		args := append([]string{"build", "-o", bin + "/"}, targets...)
		if _, err := output(ctx, checkout, nil, "go", args...); err != nil {
			return "", err
		}
	}
	return bin, nil
}

// findCheckout returns the root folder of the module.
func findCheckout(ctx context.Context) (string, error) {
	root, err := output(ctx, "", nil, "go", "list", "-m", "-f", "{{.Dir}}")
	if err != nil {
		return "", fmt.Errorf("find the checkout: %w", err)
	}
	return strings.TrimSpace(string(root)), nil
}

// Find returns the path of a program. It also looks in the system folders that an ordinary user's PATH lacks.
func Find(name string) (string, error) {
	for _, path := range []string{name, "/usr/sbin/" + name, "/usr/libexec/" + name} {
		if found, err := exec.LookPath(path); err == nil {
			return found, nil
		}
	}
	return "", fmt.Errorf("%s is not installed; scripts/install-servers installs it", name)
}
