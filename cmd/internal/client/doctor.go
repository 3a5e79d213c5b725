package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	visitTimeout = 10 * time.Second
	renewBefore  = 14 * 24 * time.Hour
)

type doctor struct {
	Visit bool `help:"Also request each short domain from this machine, as a visitor would."`
	apiClient
}

type finding struct {
	Subject string `json:"subject"`
	Level   string `json:"level"`
	Text    string `json:"text"`
	Fix     string `json:"fix,omitempty"`
}

func (c *doctor) Run(ctx context.Context) error {
	findings, err := c.diagnose(ctx)
	if err != nil {
		return err
	}
	var (
		rows     [][]string
		problems int
	)
	for _, f := range findings {
		rows = append(rows, []string{f.Level, f.Subject, escapeControls(f.Text)})
		if f.Fix != "" {
			rows = append(rows, []string{"", "", "→ " + escapeControls(f.Fix)})
		}
		if f.Level == "problem" {
			problems++
		}
	}
	if c.JSON {
		fmt.Printf("%s\n", plainjson.Encode(fields{"findings": findings}))
	} else {
		printRows(rows)
	}
	if problems > 0 {
		return exitErrorf(exitSomeFailed, "problems found: %d", problems)
	}
	return nil
}

// diagnose returns the server's findings. It checks /readyz first and reports an unreachable server or database itself,
// because the server needs its database to authenticate the request for a diagnosis.
func (c *doctor) diagnose(ctx context.Context) ([]finding, error) {
	res, body, err := fetch(ctx, c.baseURL()+"/readyz")
	switch {
	case err != nil:
		return []finding{
			{
				Subject: "server",
				Level:   "problem",
				Text:    "The admin port cannot be reached: " + err.Error(),
				Fix:     "Set EDGELINK_URL to it. If that is right, read the control plane's log: it does not answer until it has reached its database.",
			},
		}, nil
	case res.StatusCode == http.StatusServiceUnavailable && !strings.Contains(body, wire.DatabaseNotWritable):
		return []finding{
			{
				Subject: "database",
				Level:   "problem",
				Text:    "The control plane cannot reach it, so no write is taken. Edges serve what they hold.",
				Fix:     "See that it runs, and read the control plane's log.",
			},
		}, nil
	}
	var diagnosis struct{ Findings []finding }
	var list object
	if err := c.call(ctx, get("/doctor", nil), &diagnosis); err != nil || !c.Visit {
		return diagnosis.Findings, err
	}
	err = c.call(ctx, get("/domains", nil), &list)
	for _, d := range list.list("domains") {
		diagnosis.Findings = append(diagnosis.Findings, checkDomain(ctx, d.text("base_url")))
	}
	return diagnosis.Findings, err
}

// checkDomain requests a short domain's robots.txt, which needs the origin secret as a link does, but is not counted as
// a click.
func checkDomain(ctx context.Context, base string) finding {
	found := func(level, fix, text string) finding {
		return finding{Subject: "visit", Level: level, Text: base + " " + text, Fix: fix}
	}
	res, _, err := fetch(ctx, base+"robots.txt")
	_, health, _ := fetch(ctx, base+"-/health")
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case badCertificate:
		return found(
			"problem",
			"Put a certificate for it in the edges' --tls-dir, or at the CDN.",
			"has no good certificate: "+err.Error(),
		)
	case err != nil:
		return found(
			"problem",
			"Point its DNS at the CDN or the edges, and open the port.",
			"cannot be reached: "+err.Error(),
		)
	case res.StatusCode == http.StatusForbidden && health == "ok":
		return found(
			"problem",
			"Have the CDN send the origin secret in X-Edgelink-Secret, and point the DNS at the CDN.",
			"refuses visitors.",
		)
	case res.StatusCode != http.StatusOK || health != "ok":
		return found(
			"problem",
			"Check the CDN's origin, and the edges' logs.",
			fmt.Sprintf("is not answered by an edge that serves: %s, %.60q.", res.Status, health),
		)
	case res.TLS != nil && time.Until(res.TLS.PeerCertificates[0].NotAfter) < renewBefore:
		return found(
			"warning",
			"Renew it.",
			"has a certificate that ends on "+res.TLS.PeerCertificates[0].NotAfter.Format(time.DateOnly)+".",
		)
	}
	return found("ok", "", "is answered by an edge.")
}

type fetchResult struct {
	Status     string
	StatusCode int
	TLS        *tls.ConnectionState
}

// fetch sends a GET without following redirects, and returns the response and the start of its body.
func fetch(ctx context.Context, address string) (fetchResult, string, error) {
	ctx, cancel := context.WithTimeout(ctx, visitTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return fetchResult{}, "", errors.New("the URL is malformed")
	}
	res, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		return fetchResult{}, "", err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(io.LimitReader(res.Body, 1024))
	result := fetchResult{Status: res.Status, StatusCode: res.StatusCode, TLS: res.TLS}
	return result, strings.TrimSpace(string(body)), err
}
