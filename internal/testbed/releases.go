package testbed

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// A Release holds the programs built from a released commit.
type Release struct {
	// Bin is the folder of the binaries.
	Bin string
	// EdgeGrants is that commit's deploy/mysql/edge-grants.sql.
	EdgeGrants string
}

// BuildRelease compiles a commit from the checkout's history, or reuses the binaries of an earlier call. It uses
// the default flags of [Build], so that the two share their compiled dependencies.
func BuildRelease(ctx context.Context, commit string) (Release, error) {
	checkout, err := findCheckout(ctx)
	if err != nil {
		return Release{}, err
	}
	hash, err := output(ctx, checkout, nil, "git", "rev-parse", "--short=7", commit+"^{commit}")
	if err != nil {
		return Release{}, fmt.Errorf("upgrade tests need the whole history, as from git fetch --unshallow: %w", err)
	}
	commit = strings.TrimSpace(string(hash))
	grants, err := output(ctx, checkout, nil, "git", "show", commit+":deploy/mysql/edge-grants.sql")
	if err != nil {
		return Release{}, err
	}
	release := Release{Bin: filepath.Join(checkout, ".tools", "releases", commit), EdgeGrants: string(grants)}
	if err := os.MkdirAll(filepath.Dir(release.Bin), 0o750); err != nil {
		return Release{}, err
	}
	lock := flock.New(release.Bin + ".lock")
	if err := lock.Lock(); err != nil {
		return Release{}, err
	}
	defer lock.Close()
	if _, err := os.Stat(release.Bin); err == nil {
		return release, nil
	}
	return release, buildCommit(ctx, checkout, commit, release.Bin)
}

// buildCommit compiles a commit's programs. The folder bin appears only when all of them are built.
func buildCommit(ctx context.Context, checkout, commit, bin string) error {
	source, err := os.MkdirTemp("", "edgelink-release-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(source)
	archive, err := output(ctx, checkout, nil, "git", "archive", commit)
	if err != nil {
		return err
	}
	if _, err := output(ctx, source, archive, "tar", "-xf", "-"); err != nil {
		return err
	}
	if _, err := output(ctx, source, nil, "go", "build", "-o", bin+".partial/", "./cmd/..."); err != nil {
		return err
	}
	return os.Rename(bin+".partial", bin)
}

// output runs a command in a folder, and returns what it prints.
func output(ctx context.Context, dir string, input []byte, name string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir = dir
	cmd.Stdin = bytes.NewReader(input)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return out, nil
}
