package client

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"os"
	"strconv"
)

type clicks struct {
	Link   string   `xor:"subject" help:"Only this link's: a short URL, a code, or an id."`
	Tag    []string `xor:"subject" sep:"none" help:"Only those of the links with this tag. If it is repeated, with all of them."`
	Domain string   `xor:"subject" placeholder:"HOST" help:"Only those on this short domain."`
	Since  string   `placeholder:"WHEN" help:"A date, an RFC 3339 time, or how long ago, as in 15m or 2d. Without it: all, or with --follow the last minute."`
	Until  string   `xor:"end" placeholder:"WHEN" help:"A date, which is included, or an RFC 3339 time."`
	Follow bool     `xor:"end" short:"f" help:"Go on with new clicks, until interrupted."`
	Format string   `default:"jsonl" enum:"jsonl,csv" help:"jsonl or csv."`
	server
}

func (c *clicks) Run(ctx context.Context) (err error) {
	if c.Follow && c.Since == "" {
		c.Since = "1m"
	}
	if c.Link != "" {
		if c.Link, err = c.linkID(ctx, c.Link); err != nil {
			return err
		}
	}
	path := map[string]string{"jsonl": "/clicks", "csv": "/clicks.csv"}[c.Format]
	r := get(path, map[string]string{
		"link": c.Link, "domain": c.Domain, "since": c.Since, "until": c.Until, "follow": strconv.FormatBool(c.Follow),
	})
	r.repeated = url.Values{"tag": c.Tag}
	clicks, err := c.open(ctx, r)
	if err != nil {
		return err
	}
	defer clicks.Close()
	if _, err := io.Copy(os.Stdout, clicks); err != nil && (!c.Follow || ctx.Err() == nil) {
		return fmt.Errorf("the clicks broke off before their end: %w", err)
	}
	return nil
}
