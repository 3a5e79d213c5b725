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

	"github.com/edgelink/edgelink/internal/imagefile"
	"github.com/edgelink/edgelink/internal/plainjson"
)

type qr struct {
	Output  string `short:"o" placeholder:"FILE" predictor:"file" help:"The file to write. The default is standard output."`
	Format  string `enum:",png,svg" default:"" help:"png or svg. The default is the extension of -o, or else png."`
	Query   string `placeholder:"TEXT" help:"A query to add to the short URL, as channel=poster. The link argument may carry the query instead."`
	Address string `placeholder:"ALIAS" help:"The short URL or the code of one of the link's aliases, to use in place of the link's own address."`
	qrDesign
	linkArg
}

// qrDesign has the flags that say how QR codes are drawn.
type qrDesign struct {
	Size       string `group:"QR code" placeholder:"PIXELS" help:"The width of the image. The default is 512."`
	Color      string `group:"QR code" placeholder:"HEX" help:"The colour of the pattern, as 1a3c8f. It must be clearly darker than the background."`
	Background string `group:"QR code" placeholder:"HEX" help:"The colour of the background, as fff8e7."`
	Level      string `group:"QR code" placeholder:"LEVEL" help:"The error-correction level: L, M, Q or H. The default is H with a logo, and otherwise at least M."`
	Logo       string `group:"QR code" placeholder:"FILE" predictor:"file" help:"A logo for the centre: a PNG, JPEG, GIF or WebP file, the word domain for the short domain's logo, or upload:ID."`
	CountScans bool   `group:"QR code" help:"Count the scans separately, in the channel qr of the statistics."`
}

// parameters returns the API's parameters for the design. It uploads a logo that is a file.
func (d qrDesign) parameters(ctx context.Context, api apiClient) (_ map[string]string, err error) {
	logo := d.Logo
	_, isUploaded := imagefile.ParseReference(logo)
	if logo != "" && logo != "domain" && !isUploaded {
		logo, err = api.uploadImage(ctx, logo)
		if err != nil {
			return nil, err
		}
	}
	parameters := map[string]string{
		"size":       d.Size,
		"color":      d.Color,
		"background": d.Background,
		"level":      d.Level,
		"logo":       logo,
	}
	if d.CountScans {
		parameters["count_scans"] = "true"
	}
	return parameters, nil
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
	path, l, err := c.read(ctx)
	if err != nil {
		return err
	}
	parameters, err := c.parameters(ctx, c.apiClient)
	if err != nil {
		return err
	}
	// If the link was named by an alias, the QR code holds that alias.
	parameters["address"] = cmp.Or(c.Address, aliasNamed(l, name).text("short_url"))
	parameters["query"] = cmp.Or(query, c.Query)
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
