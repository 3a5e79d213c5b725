package client

import (
	"cmp"
	"context"
	"net/http"
	"path/filepath"
	"strings"
	"unicode/utf8"
)

type domains struct {
	List       listDomains  `cmd:"" default:"withargs" help:"List the short domains."`
	Add        addDomain    `cmd:"" help:"Add a short domain."`
	Edit       editDomain   `cmd:"" help:"Change a short domain."`
	Remove     removeDomain `cmd:"" help:"Remove a short domain that has no links."`
	PutFile    putFile      `cmd:"" help:"Serve apple-app-site-association, assetlinks.json or a verification file."`
	RemoveFile removeFile   `cmd:"" help:"Stop serving a file."`
}

var domainDetails = details(
	"base_url",
	"default",
	"workspace_id",
	"codes.strategy",
	"codes.length",
	"codes.alphabet",
	"root_url",
	"not_found_url",
	"stopped",
	"files",
	"cdn.provider",
	"receipt.status",
)

type listDomains struct{ server }

func (c *listDomains) Run(ctx context.Context) error {
	return c.do(
		ctx,
		get("/domains", nil),
		table("domains", "domain", "default", "workspace_id", "codes.strategy", "cdn.provider", "files"),
	)
}

type oneDomain struct {
	Domain string `arg:"" help:"A host, as sho.rt."`
	server
}

// path leaves out any scheme, whose slashes would not stay in one segment.
func (c oneDomain) path(below ...string) string {
	host := strings.TrimRight(c.Domain[strings.LastIndex("//"+c.Domain, "//"):], "/")
	return at(append([]string{"domains", host}, below...)...)
}

type domainFlags struct {
	Owner    *string `placeholder:"WORKSPACE" help:"The one workspace that may use it; empty for all."`
	Strategy *string `placeholder:"NAME" help:"For new codes: sequence, hash, random or snowflake."`
	Length   *int    `placeholder:"N" help:"The least number of characters in new codes."`
	Alphabet *string `placeholder:"NAME" help:"base62, or readable for no look-alikes."`
	Root     *string `placeholder:"URL" help:"Where the bare domain leads."`
	NotFound *string `placeholder:"URL" help:"Where unknown codes lead."`
}

func (f domainFlags) body() fields {
	body := fields{}
	codes := fields{}
	set(body, "workspace", f.Owner)
	set(body, "root_url", f.Root)
	set(body, "not_found_url", f.NotFound)
	set(codes, "strategy", f.Strategy)
	set(codes, "length", f.Length)
	set(codes, "alphabet", f.Alphabet)
	if len(codes) > 0 {
		body["codes"] = codes
	}
	return body
}

type addDomain struct {
	domainFlags
	oneDomain
}

func (c *addDomain) Run(ctx context.Context) error {
	body := c.body()
	body["domain"] = c.Domain
	return c.do(ctx, post("/domains", body), domainDetails)
}

type editDomain struct {
	domainFlags
	oneDomain
}

func (c *editDomain) Run(ctx context.Context) error {
	return c.do(ctx, request{method: http.MethodPatch, path: c.path(), body: c.body()}, domainDetails)
}

type removeDomain struct{ oneDomain }

func (c *removeDomain) Run(ctx context.Context) error {
	return c.do(ctx, request{method: http.MethodDelete, path: c.path()}, line("receipt.status"))
}

type putFile struct {
	oneDomain
	File string `arg:"" predictor:"file" help:"The file to serve, or - for standard input."`
	Name string `help:"The name to serve it under, if not its own."`
}

func (c *putFile) Run(ctx context.Context) error {
	text, err := readText(c.File)
	if err != nil {
		return err
	}
	if !utf8.ValidString(text) {
		return usage("%s is not text in UTF-8", c.File)
	}
	name := cmp.Or(c.Name, filepath.Base(c.File))
	return c.do(
		ctx,
		request{method: http.MethodPut, path: c.path("files", name), body: fields{"content": text}},
		domainDetails,
	)
}

type removeFile struct {
	oneDomain
	Name string `arg:""`
}

func (c *removeFile) Run(ctx context.Context) error {
	return c.do(ctx, request{method: http.MethodDelete, path: c.path("files", c.Name)}, domainDetails)
}
