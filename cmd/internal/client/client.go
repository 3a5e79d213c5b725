// Package client is the commands of edgelink that call a running server's API.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
)

// Commands is the grammar. Only the flags of [server] have variables: what
// EDGELINK_DOMAIN says to a server must not select links.
type Commands struct {
	Shorten shorten    `cmd:"" group:"Links" help:"Make a short link, and print it."`
	List    list       `cmd:"" group:"Links" help:"Find links."`
	Tags    tags       `cmd:"" group:"Links" help:"List the workspace's tags."`
	Show    show       `cmd:"" group:"Links" help:"Show a link."`
	Edit    edit       `cmd:"" group:"Links" help:"Change a link."`
	Disable disable    `cmd:"" group:"Links" help:"Stop a link on every edge."`
	Enable  enable     `cmd:"" group:"Links" help:"Let a disabled link work again."`
	Delete  deleteLink `cmd:"" group:"Links" help:"Delete a link."`
	History history    `cmd:"" group:"Links" help:"Show who changed a link, and how."`
	Undo    undo       `cmd:"" group:"Links" help:"Undo an edit of a link."`
	Explain explain    `cmd:"" group:"Links" help:"Say where a visitor would go, and why."`
	QR      qr         `cmd:"" group:"Links" name:"qr" help:"Draw a link's QR code."`
	Stats   stats      `cmd:"" group:"Links" help:"Show the statistics of a link, a tag, a domain or everything."`
	Clicks  clicks     `cmd:"" group:"Links" help:"Export or follow the single clicks that a server still holds."`
	Check   check      `cmd:"" group:"Links" help:"Open a link's destinations, and say what comes of it."`

	Import  importFile `cmd:"" group:"Many links" help:"Make a link for each row of a sheet, or move in from another shortener."`
	Imports imports    `cmd:"" group:"Many links" help:"List imports, and get a sheet back with its clicks."`
	Export  export     `cmd:"" group:"Many links" help:"Export links, or their QR codes."`
	Bulk    bulk       `cmd:"" group:"Many links" help:"Edit all the links that pass a filter."`

	Takedown  takedown    `cmd:"" group:"Abuse" help:"Stop all links of a host, a creator, a key or a workspace."`
	Cases     cases       `cmd:"" group:"Abuse" help:"Work through the review queue, and undo decisions."`
	Lookup    lookUp      `cmd:"" group:"Abuse" help:"Find links in all workspaces, deleted or edited since or not."`
	Blocklist patternList `cmd:"" group:"Abuse" help:"The destinations that are refused."`
	Allowlist patternList `cmd:"" group:"Abuse" help:"The destinations that are always taken."`
	Feeds     feeds       `cmd:"" group:"Abuse" help:"Long block lists that others keep."`
	Policy    policy      `cmd:"" group:"Abuse" help:"Show and change the rates, the review and what happens by itself."`
	Standings standings   `cmd:"" group:"Abuse" help:"Who is trusted or exempt, or has a rate or a quota."`

	SignIn     signIn      `cmd:"" group:"Admin" help:"Sign in as a user, and print a token to use as EDGELINK_KEY."`
	Sessions   sessions    `cmd:"" group:"Admin" help:"List and end sessions."`
	Workspaces workspaces  `cmd:"" group:"Admin" help:"List, add and edit workspaces."`
	Users      users       `cmd:"" group:"Admin" help:"List, add and edit users."`
	Members    members     `cmd:"" group:"Admin" help:"List a workspace's members, and give or take roles."`
	Keys       keys        `cmd:"" group:"Admin" help:"List, make and revoke API keys."`
	Domains    domains     `cmd:"" group:"Admin" help:"List, add, edit and remove short domains, and their files."`
	Webhooks   webhooks    `cmd:"" group:"Admin" help:"Send events to other systems and to chats."`
	Edges      edges       `cmd:"" group:"Admin" help:"List the edges, or remove one."`
	CDN        cdn         `cmd:"" group:"Admin" name:"cdn" help:"Put a domain behind a CDN, and count the clicks in its logs."`
	Receipt    showReceipt `cmd:"" group:"Admin" help:"Say how far a change has come, at the edges and the CDN."`
	Doctor     doctor      `cmd:"" group:"Admin" help:"Check the installation, and say what to fix."`
	Audit      audit       `cmd:"" group:"Admin" help:"Show who changed what."`
	Demo       demo        `cmd:"" group:"Admin" help:"Fill an empty installation with made-up links and clicks, in a workspace named Demo."`
}

// server is the flags that every command has.
type server struct {
	Server    string `env:"EDGELINK_URL" default:"http://127.0.0.1:8081" group:"Server" help:"The server's admin port."`
	Key       string `env:"EDGELINK_KEY,EDGELINK_ADMIN_KEY" placeholder:"KEY" group:"Server" help:"An API key, or the token of a session."`
	Workspace string `env:"EDGELINK_WORKSPACE" short:"w" placeholder:"NAME" group:"Server" help:"The workspace to work in, if it is not the key's own."`
	JSON      bool   `env:"EDGELINK_JSON" group:"Server" help:"Print the API's answer."`
}

// fields is a JSON object.
type fields = map[string]any

// A request is a call of the API. Empty parameters are left out.
type request struct {
	method, path string
	query        map[string]string
	// repeated has the parameters that may come more than once.
	repeated url.Values
	// body is sent as JSON, and file as it is.
	body           any
	file           *upload
	idempotencyKey string
}

func get(path string, query map[string]string) request {
	return request{method: http.MethodGet, path: path, query: query}
}

func post(path string, body any) request {
	return request{method: http.MethodPost, path: path, body: body}
}

// at returns a path from segments that may hold anything.
func at(segments ...string) (path string) {
	for _, s := range segments {
		path += "/" + url.PathEscape(s)
	}
	return path
}

func (s server) base() string { return strings.TrimSuffix(strings.TrimRight(s.Server, "/"), "/api/v1") }

// open returns the body of an answer, for the caller to close.
func (s server) open(ctx context.Context, r request) (io.ReadCloser, error) {
	if s.Key == "" && (r.path != "/sessions" || r.method != http.MethodPost) {
		return nil, failure{errors.New("set EDGELINK_KEY to an API key"), exitDenied}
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
		s.base()+"/api/v1"+r.path+"?"+query.Encode(),
		bytes.NewReader(body),
	)
	if err != nil || req.URL.Host == "" {
		return nil, usage("the server's URL is malformed; write it like http://127.0.0.1:8081")
	}
	if r.file != nil {
		req.Body = io.NopCloser(r.file)
		req.GetBody = nil
		req.ContentLength = r.file.size
		req.Header.Set("Expect", "100-continue") // a refusal need not wait for the file
	}
	req.Header.Set("Authorization", "Bearer "+strings.TrimSpace(s.Key))
	req.Header.Set("Edgelink-Workspace", s.Workspace)
	req.Header.Set("Idempotency-Key", r.idempotencyKey)
	res, err := http.DefaultTransport.RoundTrip(req) // the public port would redirect, to anywhere
	if err != nil {
		return nil, failure{
			fmt.Errorf("reach the server at %s, which EDGELINK_URL sets: %w", req.URL.Host, err),
			exitUnavailable,
		}
	}
	if res.StatusCode < http.StatusMultipleChoices {
		return res.Body, nil
	}
	defer res.Body.Close()
	p := new(problem.Problem)
	if json.NewDecoder(res.Body).Decode(p) != nil || p.Code == "" {
		return nil, failure{
			fmt.Errorf("%s answers %s, and not as Edgelink's admin port would", req.URL.Host, res.Status),
			exitUnavailable,
		}
	}
	return nil, s.refusal(p)
}

// refusal gives a program that asked for JSON the problem, too.
func (s server) refusal(p *problem.Problem) error {
	if s.JSON {
		fmt.Printf("%s\n", plainjson.Encode(p))
	}
	return failure{errors.New(oneLine(p.Detail)), exitFor(p.Status)}
}

// call reads an answer into each of outs.
func (s server) call(ctx context.Context, r request, outs ...any) error {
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
		return failure{fmt.Errorf("read the server's answer: %w", err), exitUnavailable}
	}
	return nil
}

// do makes a call, and prints its answer: as it is, or for people.
func (s server) do(ctx context.Context, r request, forPeople func(object)) error {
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
		forPeople(answer)
	}
	return written.Receipt.check()
}
