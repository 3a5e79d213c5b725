package testbed

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
)

// transport follows no redirect and uses no proxy, so nothing leaves loopback.
var transport = &http.Transport{
	MaxIdleConnsPerHost:   256,
	IdleConnTimeout:       20 * time.Second,
	ResponseHeaderTimeout: time.Minute,
}

// A Reply is an HTTP response with its whole body.
type Reply struct {
	Status int
	Header http.Header
	Body   string
}

// Location returns where a redirect leads.
func (r Reply) Location() string { return r.Header.Get("Location") }

// Tier returns the tier that answered, on an edge with --debug-headers.
func (r Reply) Tier() string { return r.Header.Get("X-Edgelink-Tier") }

// Send makes one request. Headers are given as name, value, name, value. In a test, an API response
// that does not match the OpenAPI document is an error.
func Send(ctx context.Context, method, url string, body []byte, headers ...string) (Reply, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return Reply{}, err
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host = req.Header.Get("Host")
	res, err := transport.RoundTrip(req)
	if err != nil {
		return Reply{}, err
	}
	defer res.Body.Close()
	text, err := io.ReadAll(res.Body)
	reply := Reply{Status: res.StatusCode, Header: res.Header, Body: string(text)}
	if err != nil {
		return reply, err
	}
	return reply, checkAgainstOpenAPI(ctx, req, reply)
}

// Answers returns a readiness check that passes when url responds with status 200.
func Answers(url string) func(context.Context) error {
	return func(ctx context.Context) error {
		r, err := Send(ctx, http.MethodGet, url, nil)
		if err == nil && r.Status != http.StatusOK {
			return fmt.Errorf("%s answers %d", url, r.Status)
		}
		return err
	}
}

// A Site is a client of a public port, where visitors are redirected.
type Site struct{ URL string }

// Visit requests a short code, as a visitor would.
func (s Site) Visit(ctx context.Context, code string, headers ...string) (Reply, error) {
	return Send(ctx, http.MethodGet, s.URL+"/"+code, nil, headers...)
}

// API is a client of an admin port.
type API struct {
	URL, Key string
	// Headers are sent with each call. They are given as name, value, name, value.
	Headers []string
}

// Fields is a JSON object.
type Fields = map[string]any

// A Receipt is a write's receipt as the API shows it.
type Receipt struct {
	Seq                  int64
	Status, CDN          string
	Pending, Unreachable []string
}

// A Link is a link as the API shows it. For a refused item of a batch, Status is the HTTP status and Code is the
// problem's code.
type Link struct {
	ID, Domain, Code, URL, Title, State string
	Tags                                []string
	ShortURL                            string     `json:"short_url"`
	DisabledReason                      string     `json:"disabled_reason"`
	ExpiresAt                           *time.Time `json:"expires_at"`
	ClicksLeft                          int64      `json:"clicks_left"`
	Reused                              bool
	Clicks, Bots                        int64
	Receipt                             Receipt
	Status                              int
}

// Call sends in as JSON and decodes the response into out. Either may be nil. An error response is returned
// as a [*problem.Problem].
func (a API) Call(ctx context.Context, method, path string, in, out any) error {
	var body []byte
	if in != nil {
		body = plainjson.Encode(in)
	}
	headers := append([]string{"Authorization", "Bearer " + a.Key}, a.Headers...)
	r, err := Send(ctx, method, a.URL+path, body, headers...)
	switch {
	case err != nil:
		return err
	case r.Status >= http.StatusBadRequest:
		p := &problem.Problem{}
		err := json.Unmarshal([]byte(r.Body), p)
		if err != nil || p.Status != r.Status {
			return fmt.Errorf("%s %s: status %d without a problem: %s", method, path, r.Status, r.Body)
		}
		return p
	case out == nil:
		return nil
	}
	return json.Unmarshal([]byte(r.Body), out)
}

// Link calls a route below /api/v1/links that answers with a link.
func (a API) Link(ctx context.Context, method, path string, in any) (l Link, err error) {
	err = a.Call(ctx, method, "/api/v1/links"+path, in, &l)
	return l, err
}

// Batch creates links in one call.
func (a API) Batch(ctx context.Context, links []Fields) ([]Link, Receipt, error) {
	var out struct {
		Results []Link
		Receipt Receipt
	}
	err := a.Call(ctx, http.MethodPost, "/api/v1/links/batch", Fields{"links": links}, &out)
	return out.Results, out.Receipt, err
}

// CreateMany creates n links with generated codes, in batches. fields returns the fields of the i-th link.
func (a API) CreateMany(ctx context.Context, n int, fields func(i int) Fields) ([]Link, error) {
	var all []Link
	for len(all) < n {
		batch := make([]Fields, min(1000, n-len(all)))
		for i := range batch {
			batch[i] = fields(len(all) + i)
		}
		links, _, err := a.Batch(ctx, batch)
		if err != nil {
			return nil, err
		}
		for _, l := range links {
			if l.Status != 0 {
				return nil, fmt.Errorf("a link of the batch was refused: %s", l.Code)
			}
		}
		all = append(all, links...)
	}
	return all, nil
}

// HangUp closes the client's idle connections, so that a stopping server does not wait for them.
func HangUp() { transport.CloseIdleConnections() }
