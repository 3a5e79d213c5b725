package client

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"golang.org/x/term"
)

// stdio is the file name that stands for standard input or output.
const stdio = "-"

// formatOf returns the format that a path's extension names, or "" if that is not one of formats.
func formatOf(path string, formats ...string) string {
	extension := strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))
	if extension == "json" || extension == "ndjson" {
		extension = "jsonl"
	}
	if slices.Contains(formats, extension) {
		return extension
	}
	return ""
}

// download writes a response's body to path. A regular file is replaced atomically, so a failed download leaves it
// unchanged.
func (s apiClient) download(ctx context.Context, r request, path string) error {
	body, err := s.open(ctx, r)
	if err != nil {
		return err
	}
	defer body.Close()
	var out io.Writer = os.Stdout
	finish := func() error { return nil }
	info, err := os.Lstat(path)
	switch {
	case err == nil && !info.Mode().IsRegular(): // A device, a pipe or a symlink must not be replaced.
		file, err := createPrivate(path)
		if err != nil {
			return err
		}
		defer file.Close()
		out = file
		finish = file.Close
	case path != stdio:
		file, err := renameio.NewPendingFile(
			path,
			renameio.WithTempDir(filepath.Dir(path)),
			renameio.WithStaticPermissions(privateMode),
		)
		if err != nil {
			return fmt.Errorf("write %s: %w", path, err)
		}
		defer func() { _ = file.Cleanup() }()
		out = file
		finish = file.CloseAtomicallyReplace
	}
	if _, err := io.Copy(out, body); err != nil {
		return fmt.Errorf("the download broke off before its end: %w", err)
	}
	return finish()
}

// privateMode is the file mode of import results and exports, which can hold personal URLs.
const privateMode = 0o600

// createPrivate opens a device, a pipe or a symlink's target for writing. It gives a regular file privateMode.
func createPrivate(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC, privateMode)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		_ = file.Chmod(privateMode) // This fails for another user's file, which keeps the mode its owner chose.
	}
	return file, nil
}

// refuseTerminal returns an error if a binary format would be written to a terminal.
func refuseTerminal(path, format string) error {
	isText := slices.Contains([]string{"csv", "tsv", "list", "jsonl"}, format)
	if path == stdio && !isText && term.IsTerminal(int(os.Stdout.Fd())) {
		return usageErrorf("name a file with -o")
	}
	return nil
}
