package client

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/edgelink/edgelink/internal/plainjson"
)

type export struct {
	Output string `short:"o" default:"-" placeholder:"FILE" predictor:"file" help:"The file to write. The default is standard output."`
	Format string `enum:",csv,tsv,xlsx,jsonl,png,svg" default:"" help:"csv, tsv, xlsx or jsonl; or png or svg, for a zip of QR codes. The default is the extension of -o, or else csv."`
	qrDesign
	linkFilter
	apiClient
}

func (c *export) Run(ctx context.Context) error {
	format := cmp.Or(c.Format, formatOf(c.Output, "tsv", "xlsx", "jsonl", "zip"), "csv")
	if err := refuseTerminal(c.Output, format); err != nil {
		return err
	}
	r, err := c.requestFor(ctx, format)
	if err != nil {
		return err
	}
	err = c.download(ctx, r, c.Output)
	if err == nil && c.JSON && c.Output != stdio {
		fmt.Printf("%s\n", plainjson.Encode(fields{"file": c.Output, "format": format}))
	}
	return err
}

func (c *export) requestFor(ctx context.Context, format string) (request, error) {
	if format != "zip" && format != "png" && format != "svg" {
		if c.qrDesign != (qrDesign{Size: c.Size}) { // Released versions accept --size with any format.
			return request{}, usageErrorf("the flags for QR codes need --format png or svg, or a .zip file")
		}
		return c.request("/links." + format), nil
	}
	parameters, err := c.parameters(ctx, c.apiClient)
	if err != nil {
		return request{}, err
	}
	r := c.request("/qr.zip")
	maps.Copy(r.query, parameters)
	r.query["format"] = strings.TrimSuffix(format, "zip")
	return r, nil
}
