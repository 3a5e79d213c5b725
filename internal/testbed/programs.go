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

// Environ returns our environment without Edgelink's settings, which might
// point a child at a server that is not ours.
func Environ() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "EDGELINK_") })
}

// NATSServer is the package of that program.
const NATSServer = "github.com/nats-io/nats-server/v2"

// Build compiles Edgelink's programs, the NATS server and any more packages, and
// returns their folder. EDGELINK_TEST_RACE puts the race detector into ours.
func Build(ctx context.Context, more ...string) (string, error) {
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return "", fmt.Errorf("find the checkout: %w", err)
	}
	checkout := strings.TrimSpace(string(root))
	bin := filepath.Join(checkout, ".tools", "bin")
	race := "-race=false"
	if os.Getenv("EDGELINK_TEST_RACE") != "" {
		bin = bin + "-race"
		race = "-race"
	}
	for _, what := range [][]string{{race, "./cmd/..."}, append(more, NATSServer)} {
		cmd := exec.CommandContext(ctx, "go", append([]string{"build", "-o", bin + "/"}, what...)...)
		cmd.Dir = checkout
		if out, err := cmd.CombinedOutput(); err != nil {
			return "", fmt.Errorf("build: %w\n%s", err, out)
		}
	}
	return bin, nil
}

// Find returns the path of a program, which may be in an sbin folder that an
// ordinary user's PATH lacks.
func Find(name string) (string, error) {
	for _, path := range []string{name, "/usr/sbin/" + name, "/usr/libexec/" + name} {
		if found, err := exec.LookPath(path); err == nil {
			return found, nil
		}
	}
	return "", fmt.Errorf("%s is not installed; scripts/install-servers installs it", name)
}
