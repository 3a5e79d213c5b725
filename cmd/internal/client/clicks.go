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
	Link   string   `xor:"subject" help:"Only clicks on this link: a short URL, a code, or an id."`
	Tag    []string `xor:"subject" sep:"none" help:"Only clicks on links with this tag. Repeat the flag to require several tags."`
	Domain string   `xor:"subject" placeholder:"HOST" help:"Only clicks on this short domain."`
	Since  string   `placeholder:"WHEN" help:"The start: a date, an RFC 3339 time, or a span ago such as 15m or 2d. The default is all clicks, or the last minute with --follow."`
	Until  string   `xor:"end" placeholder:"WHEN" help:"The end: a date, which is included, or an RFC 3339 time."`
	Follow bool     `xor:"end" short:"f" help:"Keep printing new clicks until interrupted."`
	Format string   `default:"jsonl" enum:"jsonl,csv" help:"jsonl or csv."`
	apiClient
}

func (c *clicks) Run(ctx context.Context) (err error) {
	if c.Follow && c.Since == "" {
		c.Since = "1m"
	}
	if c.Link != "" {
		c.Link, err = c.linkID(ctx, c.Link)
		if err != nil {
			return err
		}
	}
	path := map[string]string{"jsonl": "/clicks", "csv": "/clicks.csv"}[c.Format]
	r := get(path, map[string]string{
		"link": c.Link, "domain": c.Domain, "since": c.Since, "until": c.Until, "follow": strconv.FormatBool(c.Follow),
	})
	r.repeated = url.Values{"tag": c.Tag}
	body, err := c.open(ctx, r)
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.Copy(os.Stdout, body)
	stoppedFollowing := c.Follow && ctx.Err() != nil
	if err != nil && !stoppedFollowing {
		return fmt.Errorf("the clicks broke off before their end: %w", err)
	}
	return nil
}
