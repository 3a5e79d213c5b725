// Package scanners asks outside services whether a URL is harmful. The operator names
// them, so their addresses are not guarded.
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

// A Verdict is a scanner's answer.
type Verdict struct {
	// Hold is the most that it warrants.
	Hold   link.ModerationState
	Reason string
}

// A Scanner is one service. After an error it is to be asked again.
type Scanner struct {
	Name string
	Scan func(ctx context.Context, url string) (Verdict, error)
}

// WebRisk returns Google's Lookup API at an address, as https://webrisk.googleapis.com.
func WebRisk(address, key string) Scanner {
	return Scanner{"web-risk", func(ctx context.Context, target string) (Verdict, error) {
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
		status, err := call(
			ctx,
			http.MethodGet,
			strings.TrimRight(address, "/")+"/v1/uris:search?"+query.Encode(),
			nil,
			nil,
			&reply,
		)
		switch {
		case status == http.StatusBadRequest && strings.Contains(reply.Error.Message, "API key"):
			return Verdict{}, errors.New("the key for Web Risk is not valid")
		case err != nil || len(reply.Threat.Types) == 0:
			return Verdict{}, err
		}
		return Verdict{
			link.ModerationBlock,
			"Google Web Risk lists it as " + strings.Join(reply.Threat.Types, ", "),
		}, nil
	}}
}

// Hook returns a service that speaks Edgelink's own protocol. The secret may be empty.
func Hook(address, secret string) (Scanner, error) {
	_, err := outbound.CheckURL(address)
	if secret != "" && err == nil {
		_, err = outbound.SignedHeaders(secret, "", time.Now(), nil)
	}
	if err != nil {
		return Scanner{}, fmt.Errorf("the scanner: %w", err)
	}
	return Scanner{"scanner", func(ctx context.Context, target string) (Verdict, error) {
		body := plainjson.Encode(map[string]string{"url": target})
		header := http.Header{"Content-Type": {"application/json"}}
		if secret != "" {
			header, _ = outbound.SignedHeaders(secret, "scan_"+rand.Text(), time.Now(), body) // as above
		}
		var reply struct {
			Verdict string `json:"verdict"`
			Reason  string `json:"reason"`
		}
		if _, err := call(ctx, http.MethodPost, address, header, body, &reply); err != nil {
			return Verdict{}, err
		}
		hold, known := map[string]link.ModerationState{"clean": link.ModerationNone, "suspect": link.ModerationWarn, "malicious": link.ModerationBlock}[reply.Verdict]
		if !known {
			return Verdict{}, fmt.Errorf(
				"the scanner's verdict %.20q is not clean, suspect or malicious",
				reply.Verdict,
			)
		}
		return Verdict{hold, cmp.Or(reply.Reason, problem.Textf("the scanner finds it %s", reply.Verdict))}, nil
	}}, nil
}

func call(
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
	} else if err != nil {
		return res.StatusCode, fmt.Errorf("read the scanner's answer: %w", err)
	}
	return res.StatusCode, nil
}
