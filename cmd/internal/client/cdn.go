package client

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
)

type cdn struct {
	Show     showCDN   `cmd:"" default:"withargs" help:"Show a domain's CDN, and its queue of purges."`
	Set      setCDN    `cmd:"" help:"Say which CDN is in front of a domain, and what it may keep."`
	Remove   removeCDN `cmd:"" help:"Say that a domain has no CDN."`
	SendLogs sendLogs  `cmd:"" help:"Count the clicks that a CDN has answered, from files of JSON lines."`
}

var cdnDetails = details(
	"base_url",
	"cdn.provider",
	"cdn.cache",
	"cdn.cache_seconds",
	"cdn.origin_secrets",
	"cdn.purge.zone",
	"cdn.purge.key_id",
	"cdn.purge.urls",
	"cdn.purge.calls_per_minute",
	"cdn.queue.waiting",
	"cdn.queue.failure",
	"receipt.status",
)

type showCDN struct{ oneDomain }

func (c *showCDN) Run(ctx context.Context) error {
	return c.do(ctx, get(c.path(), nil), func(o object) {
		cdnDetails(o)
		if o.text("cdn.provider") == "" {
			fmt.Println("It is behind no CDN.")
		}
	})
}

type setCDN struct {
	oneDomain
	Provider       string   `placeholder:"NAME" help:"cloudflare, fastly, alibaba or varnish."`
	Cache          *bool    `negatable:"" help:"Let it keep the answers of hot links. It needs a way to purge."`
	Seconds        *int     `placeholder:"N" help:"For how long (60)."`
	OriginSecret   []string `sep:"none" placeholder:"FILE" predictor:"file" xor:"secret" help:"Answer only requests with the secret that is in this file. Give two during a change."`
	NoOriginSecret bool     `xor:"secret" help:"Answer requests without one."`

	Zone           string   `group:"Purging, replaced as a whole" placeholder:"ID" help:"Cloudflare's zone id, or Fastly's service id."`
	KeyID          string   `group:"Purging, replaced as a whole" name:"key-id" placeholder:"ID" help:"Alibaba Cloud's AccessKey ID."`
	TokenFile      string   `group:"Purging, replaced as a whole" placeholder:"FILE" predictor:"file" help:"A file with the API token or the AccessKey secret, or - for standard input."`
	PurgeURL       []string `group:"Purging, replaced as a whole" name:"purge-url" placeholder:"URL" help:"Each Varnish server, or one that stands in for a provider's API."`
	CallsPerMinute int      `group:"Purging, replaced as a whole" placeholder:"N" help:"What Cloudflare's plan allows (5)."`
}

func (c *setCDN) Run(ctx context.Context) (err error) {
	body := fields{"provider": c.Provider}
	secrets := []string{}
	token := ""
	set(body, "cache", c.Cache)
	set(body, "cache_seconds", c.Seconds)
	for _, path := range c.OriginSecret {
		secret, err := readText(path)
		if err != nil {
			return err
		}
		secrets = append(secrets, strings.TrimSpace(secret))
	}
	if len(secrets) > 0 || c.NoOriginSecret {
		body["origin_secrets"] = secrets
	}
	if c.TokenFile != "" {
		if token, err = readText(c.TokenFile); err != nil {
			return err
		}
	}
	if c.Zone+c.KeyID+c.TokenFile != "" || len(c.PurgeURL)+c.CallsPerMinute != 0 {
		body["purge"] = fields{
			"zone":             c.Zone,
			"key_id":           c.KeyID,
			"token":            strings.TrimSpace(token),
			"urls":             append([]string{}, c.PurgeURL...),
			"calls_per_minute": c.CallsPerMinute,
		}
	}
	return c.do(ctx, request{method: http.MethodPatch, path: c.path(), body: fields{"cdn": body}}, cdnDetails)
}

type removeCDN struct{ oneDomain }

func (c *removeCDN) Run(ctx context.Context) error {
	return c.do(ctx, request{method: http.MethodPatch, path: c.path(), body: fields{"cdn": nil}}, cdnDetails)
}

type sendLogs struct {
	Files []string `arg:"" predictor:"file" help:"They may be compressed with gzip, and may have been sent before. - is standard input."`
	server
}

func (c *sendLogs) Run(ctx context.Context) (partly error) {
	for _, path := range c.Files {
		file, err := openFile(path)
		if err != nil {
			return err
		}
		err = c.do(ctx, request{method: http.MethodPost, path: "/cdn/logs", file: &upload{file, -1}}, func(o object) {
			fmt.Printf(
				"%s: %s counted, %s repeated, %s ignored, %s too old, %s unreadable\n",
				oneLine(
					path,
				),
				o.text("counted"),
				o.text("repeated"),
				o.text("ignored"),
				o.text("too_old"),
				o.text("unreadable"),
			)
			if why := o.text("problem"); why != "" {
				partly = failure{fmt.Errorf("%s, %s", oneLine(path), why), exitSomeFailed}
			}
		})
		if file != os.Stdin {
			_ = file.Close() // it was only read
		}
		if err != nil {
			return fmt.Errorf("%s: %w", oneLine(path), err)
		}
	}
	return partly
}
