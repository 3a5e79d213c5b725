package client

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/term"

	"github.com/edgelink/edgelink/internal/plainjson"
)

type qr struct {
	Output string `short:"o" placeholder:"FILE" predictor:"file" help:"The file to write. The default is standard output."`
	Format string `enum:",png,svg" default:"" help:"png or svg. The default is the extension of -o, or else png."`
	Query  string `placeholder:"TEXT" help:"A query to add to the short URL, as channel=poster. The link argument may carry the query instead."`
	Size   string `default:"512" placeholder:"PIXELS" help:"The width of the image (${default})."`
	linkArg
}

func (c *qr) Run(ctx context.Context) error {
	format := cmp.Or(c.Format, strings.TrimPrefix(strings.ToLower(filepath.Ext(c.Output)), "."), "png")
	switch {
	case format != "png" && format != "svg":
		return usageErrorf("a QR code is a .png or an .svg file")
	case c.Output == "" && (c.JSON || format == "png" && term.IsTerminal(int(os.Stdout.Fd()))):
		return usageErrorf("name a file with -o")
	}
	name, query, _ := strings.Cut(c.Link, "?")
	switch {
	case strings.Contains(c.Link, "#"):
		return usageErrorf("a QR code cannot carry the part after #; put that in the link's destination")
	case query != "" && c.Query != "":
		return usageErrorf("give the query in the link's name or with --query, and not both")
	}
	c.Link = name
	path, err := c.path(ctx)
	if err != nil {
		return err
	}
	parameters := map[string]string{"size": c.Size, "query": cmp.Or(query, c.Query)}
	body, err := c.open(ctx, get(path+"/qr."+format, parameters))
	if err != nil {
		return err
	}
	defer body.Close()
	image, err := io.ReadAll(body)
	if err != nil {
		return err
	}
	if c.Output == "" {
		_, err := os.Stdout.Write(image)
		return err
	}
	if err := os.WriteFile(c.Output, image, 0o666); err != nil {
		return err
	}
	if c.JSON {
		fmt.Printf("%s\n", plainjson.Encode(fields{"file": c.Output, "format": format}))
	}
	return nil
}
