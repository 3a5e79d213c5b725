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
	Set      setCDN    `cmd:"" help:"Set which CDN is in front of a domain, and what the CDN may cache."`
	Remove   removeCDN `cmd:"" help:"Remove a domain's CDN settings."`
	SendLogs sendLogs  `cmd:"" help:"Count the clicks that a CDN has answered, from files of JSON lines."`
}

var cdnDetails = detailsPrinter(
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

type showCDN struct{ domainArg }

func (c *showCDN) Run(ctx context.Context) error {
	return c.callAndPrint(ctx, get(c.path(), nil), func(o object) {
		cdnDetails(o)
		if o.text("cdn.provider") == "" {
			fmt.Println("It is behind no CDN.")
		}
	})
}

type setCDN struct {
	domainArg
	Provider       string   `placeholder:"NAME" help:"cloudflare, fastly, alibaba or varnish."`
	Cache          *bool    `negatable:"" help:"Let the CDN cache the redirects of hot links. This needs the purge settings."`
	Seconds        *int     `placeholder:"N" help:"How many seconds the CDN may cache a redirect. The default is 60."`
	OriginSecret   []string `sep:"none" placeholder:"FILE" predictor:"file" xor:"secret" help:"Answer only requests that carry the secret in this file. Give two secrets while rotating them."`
	NoOriginSecret bool     `xor:"secret" help:"Answer requests that carry no origin secret."`

	Zone           string   `group:"Purging, replaced as a whole" placeholder:"ID" help:"Cloudflare's zone id, or Fastly's service id."`
	KeyID          string   `group:"Purging, replaced as a whole" name:"key-id" placeholder:"ID" help:"Alibaba Cloud's AccessKey ID."`
	TokenFile      string   `group:"Purging, replaced as a whole" placeholder:"FILE" predictor:"file" help:"A file with the API token or the AccessKey secret, or - for standard input."`
	PurgeURL       []string `group:"Purging, replaced as a whole" name:"purge-url" placeholder:"URL" help:"The URL of each Varnish server, or of a relay for a provider's API."`
	CallsPerMinute int      `group:"Purging, replaced as a whole" placeholder:"N" help:"How many purge calls a minute the Cloudflare plan allows. The default is 5."`
}

func (c *setCDN) Run(ctx context.Context) (err error) {
	body := fields{"provider": c.Provider}
	secrets := []string{}
	token := ""
	setIfGiven(body, "cache", c.Cache)
	setIfGiven(body, "cache_seconds", c.Seconds)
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
		token, err = readText(c.TokenFile)
		if err != nil {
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
	return c.callAndPrint(ctx, patch(c.path(), fields{"cdn": body}), cdnDetails)
}

type removeCDN struct{ domainArg }

func (c *removeCDN) Run(ctx context.Context) error {
	return c.callAndPrint(ctx, patch(c.path(), fields{"cdn": nil}), cdnDetails)
}

type sendLogs struct {
	Files []string `arg:"" predictor:"file" help:"The log files, or - for standard input. A file may be compressed with gzip, and may be sent more than once."`
	apiClient
}

func (c *sendLogs) Run(ctx context.Context) error {
	var partialFailure error
	for _, path := range c.Files {
		file, err := openFile(path)
		if err != nil {
			return err
		}
		name := escapeControls(path)
		r := request{method: http.MethodPost, path: "/cdn/logs", file: &upload{Reader: file, size: unknownSize}}
		err = c.callAndPrint(ctx, r, func(o object) {
			fmt.Printf("%s: %s counted, %s repeated, %s ignored, %s too old, %s unreadable\n",
				name, o.text("counted"), o.text("repeated"), o.text("ignored"), o.text("too_old"), o.text("unreadable"))
			if cause := o.text("problem"); cause != "" {
				partialFailure = exitErrorf(exitSomeFailed, "%s, %s", name, cause)
			}
		})
		if file != os.Stdin {
			_ = file.Close() // The file was only read, so a failed close loses nothing.
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return partialFailure
}
