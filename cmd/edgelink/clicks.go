package main

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"os"
	"strconv"
)

// What selects clicks has no variable: EDGELINK_DOMAIN is a server's setting.
type clicksCommand struct {
	Link   string `env:"-" xor:"subject" placeholder:"ID" help:"Only this link's."`
	Tag    string `env:"-" xor:"subject" help:"Only those of the links with this tag."`
	Domain string `env:"-" xor:"subject" placeholder:"HOST" help:"Only those on this short domain."`
	Since  string `env:"-" placeholder:"WHEN" help:"A date, an RFC 3339 time, or how long ago, as in 15m or 2d. Without it: all, or with --follow the last minute."`
	Follow bool   `env:"-" short:"f" help:"Go on with new clicks, until interrupted."`
	Format string `env:"-" default:"jsonl" enum:"jsonl,csv" help:"jsonl or csv."`
	client
}

func (c *clicksCommand) Run(ctx context.Context) error {
	if c.Follow && c.Since == "" {
		c.Since = "1m"
	}
	path := map[string]string{"jsonl": "/clicks", "csv": "/clicks.csv"}[c.Format]
	clicks, err := c.get(ctx, path, url.Values{
		"link": {c.Link}, "tag": {c.Tag}, "domain": {c.Domain}, "since": {c.Since}, "follow": {strconv.FormatBool(c.Follow)},
	})
	if err != nil {
		return err
	}
	defer clicks.Close()
	if _, err := io.Copy(os.Stdout, clicks); err != nil && (!c.Follow || ctx.Err() == nil) {
		return fmt.Errorf("the clicks broke off before their end: %w", err)
	}
	return nil
}
