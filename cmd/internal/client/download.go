package client

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"golang.org/x/term"

	"github.com/edgelink/edgelink/internal/plainjson"
)

// stdio names standard input or output in place of a file.
const stdio = "-"

// formatOf returns the one of the formats that a file's name asks for, if any.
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

// download writes an answer to a file, which is there whole or else as it was.
func (s server) download(ctx context.Context, r request, path string) error {
	body, err := s.open(ctx, r)
	if err != nil {
		return err
	}
	defer body.Close()
	var (
		out    io.Writer = os.Stdout
		finish           = func() error { return nil }
	)
	if info, err := os.Lstat(
		path,
	); err == nil &&
		!info.Mode().IsRegular() { // a device, a pipe or a link is not to be replaced
		file, err := createPrivate(path)
		if err != nil {
			return err
		}
		defer file.Close()
		out = file
		finish = file.Close
	} else if path != stdio {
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

// privateMode is for results and exports, which hold personal URLs.
const privateMode = 0o600

// createPrivate opens a device, a pipe or the target of a link, and makes a file private.
func createPrivate(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC, privateMode)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		_ = file.Chmod(privateMode) // another user's file keeps the mode that its owner chose
	}
	return file, nil
}

func refuseTerminal(path, format string) error {
	if path == stdio && !slices.Contains([]string{"csv", "tsv", "list", "jsonl"}, format) &&
		term.IsTerminal(int(os.Stdout.Fd())) {
		return usage("name a file with -o")
	}
	return nil
}

type export struct {
	Output string `short:"o" default:"-" placeholder:"FILE" predictor:"file" help:"Where to write it. Without it, standard output."`
	Format string `enum:",csv,tsv,xlsx,jsonl,png,svg" default:"" help:"csv, tsv, xlsx or jsonl; or png or svg, for a zip of QR codes. Without it, the file's extension, or else csv."`
	Size   string `placeholder:"PIXELS" help:"The width of the QR codes (512)."`
	filter
	server
}

func (c *export) Run(ctx context.Context) error {
	format := cmp.Or(c.Format, formatOf(c.Output, "tsv", "xlsx", "jsonl", "zip"), "csv")
	r := c.request("/links." + format)
	if format == "zip" || format == "png" || format == "svg" {
		r.path = "/qr.zip"
		r.query["format"] = strings.TrimSuffix(format, "zip")
		r.query["size"] = c.Size
	}
	if err := refuseTerminal(c.Output, format); err != nil {
		return err
	}
	err := c.download(ctx, r, c.Output)
	if err == nil && c.JSON && c.Output != stdio {
		fmt.Printf("%s\n", plainjson.Encode(fields{"file": c.Output, "format": format}))
	}
	return err
}
