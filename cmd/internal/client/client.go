// Package client owns the edgelink commands that call a running server's API: their flags, requests, output and exit
// codes. Kong derives a flag's or a command's name from its field's name, so renaming a field changes the command line.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/edgelink/edgelink/cmd/internal/advice"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
)

// Commands is the kong grammar of the client commands. Only the flags of [apiClient] read environment variables, so
// that a server's setting such as EDGELINK_DOMAIN cannot act as a link filter.
type Commands struct {
	Shorten   shorten       `cmd:"" group:"Links" help:"Make a short link, and print it."`
	List      listLinks     `cmd:"" group:"Links" help:"Find links."`
	Tags      tags          `cmd:"" group:"Links" help:"List, rename, merge and delete the workspace's tags."`
	Show      showLink      `cmd:"" group:"Links" help:"Show a link."`
	Edit      editLink      `cmd:"" group:"Links" help:"Change a link. If its code or domain changes, the old address stays as an alias."`
	Aliases   aliases       `cmd:"" group:"Links" help:"List, add and remove a link's other addresses."`
	Duplicate duplicateLink `cmd:"" group:"Links" help:"Make a new link with the settings of another, and print it."`
	Disable   disableLink   `cmd:"" group:"Links" help:"Stop a link on every edge."`
	Enable    enableLink    `cmd:"" group:"Links" help:"Let a disabled link work again."`
	Delete    deleteLink    `cmd:"" group:"Links" help:"Delete a link."`
	Undelete  restoreLink   `cmd:"" group:"Links" help:"Restore a deleted link, with its code and clicks."`
	Erase     erase         `cmd:"" group:"Links" help:"Delete a link for good, and remove its destinations and texts from everywhere."`
	Preview   preview       `cmd:"" group:"Links" help:"Upload or fetch the card that chat apps show for a link."`
	History   history       `cmd:"" group:"Links" help:"Show who changed a link, and how."`
	Undo      undoEdit      `cmd:"" group:"Links" help:"Undo an edit of a link."`
	Explain   explain       `cmd:"" group:"Links" help:"Show where a visitor would be redirected, and why."`
	QR        qr            `cmd:"" group:"Links" name:"qr" help:"Draw a link's QR code."`
	Stats     stats         `cmd:"" group:"Links" help:"Show the statistics of a link, a tag, a domain or everything."`
	Clicks    clicks        `cmd:"" group:"Links" help:"Export or follow the individual clicks that the server still holds."`
	Check     checkLink     `cmd:"" group:"Links" help:"Request a link's destinations, and report whether they work."`

	Import  importFile `cmd:"" group:"Many links" help:"Make a link for each row of a sheet, or migrate from another shortener."`
	Imports imports    `cmd:"" group:"Many links" help:"List imports, and download an imported sheet with its clicks."`
	Export  export     `cmd:"" group:"Many links" help:"Export links, or their QR codes."`
	Bulk    bulk       `cmd:"" group:"Many links" help:"Edit all the links that match a filter."`

	Takedown  takedown    `cmd:"" group:"Abuse" help:"Stop all links of a host, a creator, a key or a workspace."`
	Cases     cases       `cmd:"" group:"Abuse" help:"Work through the review queue, and undo decisions."`
	Lookup    lookUp      `cmd:"" group:"Abuse" help:"Find links in all workspaces, including deleted links and past destinations."`
	Blocklist patternList `cmd:"" group:"Abuse" help:"Manage the destinations that are refused."`
	Allowlist patternList `cmd:"" group:"Abuse" help:"Manage the destinations that are always accepted."`
	Feeds     feeds       `cmd:"" group:"Abuse" help:"Manage the block lists that third parties publish."`
	Policy    policy      `cmd:"" group:"Abuse" help:"Show and change the rate limits, review rules and automatic actions."`
	Standings standings   `cmd:"" group:"Abuse" help:"Manage who is trusted or exempt, or has a rate limit or a quota."`

	SignIn     signIn      `cmd:"" group:"Admin" help:"Sign in as a user, and print a token to use as EDGELINK_KEY."`
	Sessions   sessions    `cmd:"" group:"Admin" help:"List and end sessions."`
	Workspaces workspaces  `cmd:"" group:"Admin" help:"List, add and edit workspaces."`
	Users      users       `cmd:"" group:"Admin" help:"List, add and edit users."`
	Members    members     `cmd:"" group:"Admin" help:"List a workspace's members, and grant or remove roles."`
	Keys       keys        `cmd:"" group:"Admin" help:"List, make and revoke API keys."`
	Domains    domains     `cmd:"" group:"Admin" help:"List, add, edit and remove short domains, and their files."`
	Settings   settings    `cmd:"" group:"Admin" help:"Show and change the allowed URL schemes and CORS origins."`
	Webhooks   webhooks    `cmd:"" group:"Admin" help:"Send events to other systems and to chats."`
	Edges      edges       `cmd:"" group:"Admin" help:"List, add and remove edges."`
	CDN        cdn         `cmd:"" group:"Admin" name:"cdn" help:"Put a domain behind a CDN, and count the clicks in its logs."`
	Erasures   erasures    `cmd:"" group:"Admin" help:"List erasures, or follow one until it is done."`
	Receipt    showReceipt `cmd:"" group:"Admin" help:"Show whether a change has reached the edges and the CDN."`
	Doctor     doctor      `cmd:"" group:"Admin" help:"Check the installation, and say what to fix."`
	Audit      audit       `cmd:"" group:"Admin" help:"Show who changed what."`
	Demo       demo        `cmd:"" group:"Admin" help:"Fill an empty installation with made-up links and clicks, in a workspace named Demo."`
}

// An apiClient calls the API. Every command embeds one, so its fields are flags of every command.
type apiClient struct {
	Server    string `env:"EDGELINK_URL" default:"http://127.0.0.1:8081" group:"Server" help:"The URL of the server's admin port."`
	Key       string `env:"EDGELINK_KEY,EDGELINK_ADMIN_KEY" placeholder:"KEY" group:"Server" help:"An API key, or the token of a session."`
	Workspace string `env:"EDGELINK_WORKSPACE" short:"w" placeholder:"NAME" group:"Server" help:"The workspace to work in, if it is not the key's own."`
	JSON      bool   `env:"EDGELINK_JSON" group:"Server" help:"Print the API's response as JSON."`
}

// fields is a JSON object.
type fields = map[string]any

// A request is one call of the API. Empty values in query are left out.
type request struct {
	method, path string
	query        map[string]string
	// repeated holds the query parameters that can have several values.
	repeated url.Values
	// body is encoded as JSON. If file is set, it is sent unchanged instead.
	body           any
	file           *upload
	idempotencyKey string
	ifMatch        string
}

// unknownSize is the size of an upload whose length is not known in advance.
const unknownSize = -1

// An upload is a request body that is streamed. Its size is in bytes, or unknownSize.
type upload struct {
	io.Reader
	size int64
}

func get(path string, query map[string]string) request {
	return request{method: http.MethodGet, path: path, query: query}
}

func post(path string, body any) request {
	return request{method: http.MethodPost, path: path, body: body}
}

func put(path string, body any) request {
	return request{method: http.MethodPut, path: path, body: body}
}

func patch(path string, body any) request {
	return request{method: http.MethodPatch, path: path, body: body}
}

func del(path string) request {
	return request{method: http.MethodDelete, path: path}
}

// apiPath joins segments into a URL path, escaping each one.
func apiPath(segments ...string) (path string) {
	for _, s := range segments {
		path += "/" + url.PathEscape(s)
	}
	return path
}

func (s apiClient) baseURL() string {
	return strings.TrimSuffix(strings.TrimRight(s.Server, "/"), "/api/v1")
}

// open sends a request, and returns the body of a successful response. The caller must close the body.
func (s apiClient) open(ctx context.Context, r request) (io.ReadCloser, error) {
	signingIn := r.path == "/sessions" && r.method == http.MethodPost
	if s.Key == "" && !signingIn {
		return nil, exitErrorf(exitDenied, "set EDGELINK_KEY to an API key")
	}
	query := url.Values{}
	maps.Copy(query, r.repeated)
	for name, value := range r.query {
		if value != "" {
			query.Set(name, value)
		}
	}
	var body []byte
	if r.body != nil {
		body = plainjson.Encode(r.body)
	}
	req, err := http.NewRequestWithContext(
		ctx,
		r.method,
		s.baseURL()+"/api/v1"+r.path+"?"+query.Encode(),
		bytes.NewReader(body),
	)
	if err != nil || req.URL.Host == "" {
		return nil, usageErrorf("the server's URL is malformed; write it like http://127.0.0.1:8081")
	}
	if r.file != nil {
		req.Body = io.NopCloser(r.file)
		req.GetBody = nil
		req.ContentLength = r.file.size
		req.Header.Set("Expect", "100-continue") // The server can then refuse before the file is sent.
	}
	req.Header.Set("Authorization", "Bearer "+strings.TrimSpace(s.Key))
	req.Header.Set("Edgelink-Workspace", s.Workspace)
	req.Header.Set("Idempotency-Key", r.idempotencyKey)
	if r.ifMatch != "" {
		req.Header.Set("If-Match", r.ifMatch)
	}
	// Redirects are not followed, because a URL that points at the visitors' port by mistake could redirect anywhere.
	res, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		return nil, exitErrorf(exitUnavailable,
			"reach the server at %s, which EDGELINK_URL sets: %w", req.URL.Host, err)
	}
	if res.StatusCode < http.StatusMultipleChoices {
		return res.Body, nil
	}
	defer res.Body.Close()
	p := new(problem.Problem)
	err = json.NewDecoder(res.Body).Decode(p)
	if err != nil || p.Code == "" {
		return nil, exitErrorf(exitUnavailable,
			"%s answers %s, and not as Edgelink's admin port would", req.URL.Host, res.Status)
	}
	return nil, s.problemError(p)
}

// problemError converts a problem to an error with advice and an exit code. With --json, it also prints the problem,
// as the server sent it.
func (s apiClient) problemError(p *problem.Problem) error {
	if s.JSON {
		fmt.Printf("%s\n", plainjson.Encode(p))
	}
	return exitErrorf(exitCodeFor(p.Status), "%s", advice.Append(p.Code, escapeControls(p.Detail)))
}

// call sends a request, and decodes the JSON response into each of outs.
func (s apiClient) call(ctx context.Context, r request, outs ...any) error {
	body, err := s.open(ctx, r)
	if err != nil {
		return err
	}
	defer body.Close()
	answer, err := io.ReadAll(body)
	for _, out := range outs {
		if err == nil {
			err = json.Unmarshal(answer, out)
		}
	}
	if err != nil {
		return exitErrorf(exitUnavailable, "read the server's answer: %w", err)
	}
	return nil
}

// callAndPrint sends a request and prints the response: unchanged with --json, and otherwise with printText. It returns
// an error if the response has a receipt that is not confirmed.
func (s apiClient) callAndPrint(ctx context.Context, r request, printText func(object)) error {
	var (
		raw     json.RawMessage
		answer  object
		written struct{ Receipt receipt }
	)
	if err := s.call(ctx, r, &raw, &answer, &written); err != nil {
		return err
	}
	if s.JSON {
		_, _ = os.Stdout.Write(append(raw, '\n'))
	} else {
		printText(answer)
	}
	return written.Receipt.err()
}
