package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/edgelink/edgelink/internal/problem"
)

// client is the flags of a command that calls a running server.
type client struct {
	URL string `default:"http://127.0.0.1:8081" help:"The server's admin port."`
	Key string `env:"EDGELINK_KEY,EDGELINK_ADMIN_KEY" placeholder:"KEY" help:"An API key."`
}

// get returns the body of an answer, for the caller to close.
func (c client) get(ctx context.Context, path string, query url.Values) (io.ReadCloser, error) {
	if c.Key == "" {
		return nil, errors.New("set EDGELINK_KEY to an API key")
	}
	base := strings.TrimSuffix(strings.TrimRight(c.URL, "/"), "/api/v1")
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, base+"/api/v1"+path+"?"+query.Encode(), nil)
	if err != nil || req.URL.Host == "" {
		return nil, errors.New("the server's URL is malformed; write it like http://127.0.0.1:8081")
	}
	req.Header.Set("Authorization", "Bearer "+strings.TrimSpace(c.Key))
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, fmt.Errorf("reach the server at %s, which EDGELINK_URL sets: %w", req.URL.Host, errors.Unwrap(err))
	}
	if res.StatusCode == http.StatusOK {
		return res.Body, nil
	}
	defer res.Body.Close()
	var p problem.Problem
	if json.NewDecoder(res.Body).Decode(&p) != nil || p.Code == "" {
		return nil, fmt.Errorf("%s answers %s, and not as Edgelink's admin port would", req.URL.Host, res.Status)
	}
	return nil, &p
}
