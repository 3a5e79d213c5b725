package client

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/edgelink/edgelink/internal/plainjson"
)

type export struct {
	Output string `short:"o" default:"-" placeholder:"FILE" predictor:"file" help:"The file to write. The default is standard output."`
	Format string `enum:",csv,tsv,xlsx,jsonl,png,svg" default:"" help:"csv, tsv, xlsx or jsonl; or png or svg, for a zip of QR codes. The default is the extension of -o, or else csv."`
	Size   string `placeholder:"PIXELS" help:"The width of the QR codes. The default is 512."`
	linkFilter
	apiClient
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
