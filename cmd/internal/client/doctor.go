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
	Visit bool `help:"Also visit each short domain from this machine, as a visitor would."`
	server
}

type finding struct {
	Subject string `json:"subject"`
	Level   string `json:"level"`
	Text    string `json:"text"`
	Fix     string `json:"fix,omitempty"`
}

func (c *doctor) Run(ctx context.Context) error {
	findings, err := c.examine(ctx)
	if err != nil {
		return err
	}
	var (
		rows     [][]string
		problems int
	)
	for _, f := range findings {
		rows = append(rows, []string{f.Level, f.Subject, oneLine(f.Text)})
		if f.Fix != "" {
			rows = append(rows, []string{"", "", "→ " + oneLine(f.Fix)})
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
		return failure{fmt.Errorf("problems found: %d", problems), exitSomeFailed}
	}
	return nil
}

// examine has its own words for a server that cannot examine anything, as a key is checked in the database.
func (c *doctor) examine(ctx context.Context) ([]finding, error) {
	switch res, body, err := fetch(ctx, c.base()+"/readyz"); {
	case err != nil:
		return []finding{
			{
				"server",
				"problem",
				"The admin port cannot be reached: " + err.Error(),
				"Set EDGELINK_URL to it. If that is right, read the control plane's log: it does not answer until it has reached its database.",
			},
		}, nil
	case res.StatusCode == http.StatusServiceUnavailable && !strings.Contains(body, wire.DatabaseNotWritable):
		return []finding{
			{
				"database",
				"problem",
				"The control plane cannot reach it, so no write is taken. Edges serve what they hold.",
				"See that it runs, and read the control plane's log.",
			},
		}, nil
	}
	var diagnosis struct{ Findings []finding }
	var list object
	if err := c.call(ctx, get("/doctor", nil), &diagnosis); err != nil || !c.Visit {
		return diagnosis.Findings, err
	}
	err := c.call(ctx, get("/domains", nil), &list)
	for _, d := range list.list("domains") {
		diagnosis.Findings = append(diagnosis.Findings, visit(ctx, d.text("base_url")))
	}
	return diagnosis.Findings, err
}

// visit asks for robots.txt, which is no click, and needs the origin secret as a link does.
func visit(ctx context.Context, base string) finding {
	found := func(level, fix, text string) finding { return finding{"visit", level, base + " " + text, fix} }
	res, _, err := fetch(ctx, base+"robots.txt")
	_, health, _ := fetch(ctx, base+"-/health")
	_, distrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case distrusted:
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

type reply struct {
	Status     string
	StatusCode int
	TLS        *tls.ConnectionState
}

// fetch follows no redirect, and returns the start of the body.
func fetch(ctx context.Context, address string) (reply, string, error) {
	ctx, cancel := context.WithTimeout(ctx, visitTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return reply{}, "", errors.New("the URL is malformed")
	}
	res, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		return reply{}, "", err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(io.LimitReader(res.Body, 1024))
	return reply{res.Status, res.StatusCode, res.TLS}, strings.TrimSpace(string(body)), err
}
