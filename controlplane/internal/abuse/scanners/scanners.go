// Package scanners asks external services whether the destinations of links are harmful, and opens cases for what they
// find. The operator configures the services, so their addresses are not checked against private networks.
package scanners

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/outbound"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
)

const (
	timeout       = 15 * time.Second
	maxReplyBytes = 64 << 10
)

// A Verdict is a scanner's answer about one URL.
type Verdict struct {
	// Effect is the strongest effect that the answer justifies.
	Effect link.ModerationState
	Reason string
}

// A Scanner is one external service. A scan that returns an error is retried later.
type Scanner struct {
	Name string
	Scan func(ctx context.Context, url string) (Verdict, error)
}

// WebRisk returns a scanner for Google's Lookup API at an address such as https://webrisk.googleapis.com.
func WebRisk(address, key string) Scanner {
	scan := func(ctx context.Context, target string) (Verdict, error) {
		query := url.Values{
			"uri":         {target},
			"threatTypes": {"MALWARE", "SOCIAL_ENGINEERING", "UNWANTED_SOFTWARE"},
			"key":         {key},
		}
		var reply struct {
			Threat struct {
				Types []string `json:"threatTypes"`
			} `json:"threat"`
			Error struct {
				Message string `json:"message"`
			} `json:"error"`
		}
		endpoint := strings.TrimRight(address, "/") + "/v1/uris:search?" + query.Encode()
		status, err := requestJSON(ctx, http.MethodGet, endpoint, nil, nil, &reply)
		if status == http.StatusBadRequest && strings.Contains(reply.Error.Message, "API key") {
			return Verdict{}, errors.New("the key for Web Risk is not valid")
		}
		if err != nil || len(reply.Threat.Types) == 0 {
			return Verdict{}, err
		}
		reason := "Google Web Risk lists it as " + strings.Join(reply.Threat.Types, ", ")
		return Verdict{Effect: link.ModerationBlock, Reason: reason}, nil
	}
	return Scanner{Name: "web-risk", Scan: scan}
}

// hookEffects maps the verdicts of Edgelink's own scanner protocol to their effects.
var hookEffects = map[string]link.ModerationState{
	"clean":     link.ModerationNone,
	"suspect":   link.ModerationWarn,
	"malicious": link.ModerationBlock,
}

// Hook returns a scanner that speaks Edgelink's own protocol. Its requests are signed unless the secret is empty.
func Hook(address, secret string) (Scanner, error) {
	if err := checkHook(address, secret); err != nil {
		return Scanner{}, fmt.Errorf("the scanner: %w", err)
	}
	scan := func(ctx context.Context, target string) (Verdict, error) {
		body := plainjson.Encode(map[string]string{"url": target})
		header := http.Header{"Content-Type": {"application/json"}}
		if secret != "" {
			// Signing fails only for a bad secret, which checkHook has ruled out.
			header, _ = outbound.SignedHeaders(secret, "scan_"+rand.Text(), time.Now(), body)
		}
		var reply struct {
			Verdict string `json:"verdict"`
			Reason  string `json:"reason"`
		}
		if _, err := requestJSON(ctx, http.MethodPost, address, header, body, &reply); err != nil {
			return Verdict{}, err
		}
		effect, known := hookEffects[reply.Verdict]
		if !known {
			return Verdict{}, fmt.Errorf("the scanner's verdict %.20q is not clean, suspect or malicious",
				reply.Verdict)
		}
		reason := cmp.Or(reply.Reason, problem.Textf("the scanner finds it %s", reply.Verdict))
		return Verdict{Effect: effect, Reason: reason}, nil
	}
	return Scanner{Name: "scanner", Scan: scan}, nil
}

func checkHook(address, secret string) error {
	if _, err := outbound.CheckURL(address); err != nil {
		return err
	}
	if secret == "" {
		return nil
	}
	_, err := outbound.SignedHeaders(secret, "", time.Now(), nil)
	return err
}

// requestJSON sends a request to a scanner. It decodes the response into reply even if the status is an error.
func requestJSON(
	ctx context.Context,
	method, address string,
	header http.Header,
	body []byte,
	reply any,
) (status int, _ error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	res, err := outbound.Do(ctx, outbound.WithoutRedirects(http.DefaultClient), method, address, header, body)
	if err != nil {
		return 0, fmt.Errorf("ask the scanner: %w", err)
	}
	defer res.Body.Close()
	err = json.NewDecoder(io.LimitReader(res.Body, maxReplyBytes)).Decode(reply)
	if res.StatusCode != http.StatusOK {
		return res.StatusCode, fmt.Errorf("the scanner answers with status %d", res.StatusCode)
	}
	if err != nil {
		return res.StatusCode, fmt.Errorf("read the scanner's answer: %w", err)
	}
	return res.StatusCode, nil
}
