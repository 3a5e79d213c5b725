package client

import (
	"cmp"
	"context"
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

var domainDetails = detailsPrinter(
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

type listDomains struct{ apiClient }

func (c *listDomains) Run(ctx context.Context) error {
	return c.callAndPrint(
		ctx,
		get("/domains", nil),
		tablePrinter("domains", "domain", "default", "workspace_id", "codes.strategy", "cdn.provider", "files"),
	)
}

type domainArg struct {
	Domain string `arg:"" help:"A host, as sho.rt."`
	apiClient
}

// path returns the domain's API path, followed by the given segments. It strips any URL scheme from the argument,
// because the scheme's slashes would split the path segment.
func (c domainArg) path(segments ...string) string {
	host := strings.TrimRight(c.Domain[strings.LastIndex("//"+c.Domain, "//"):], "/")
	return apiPath(append([]string{"domains", host}, segments...)...)
}

type domainFlags struct {
	Owner    *string `placeholder:"WORKSPACE" help:"The only workspace that may use the domain. An empty value allows all workspaces."`
	Strategy *string `placeholder:"NAME" help:"How new codes are generated: sequence, hash, random or snowflake."`
	Length   *int    `placeholder:"N" help:"The minimum length of new codes."`
	Alphabet *string `placeholder:"NAME" help:"The alphabet of new codes: base62, or readable, which has no look-alike characters."`
	Root     *string `placeholder:"URL" help:"Where the domain's root redirects to."`
	NotFound *string `placeholder:"URL" help:"Where unknown codes redirect to."`
}

func (f domainFlags) body() fields {
	body := fields{}
	codes := fields{}
	setIfGiven(body, "workspace", f.Owner)
	setIfGiven(body, "root_url", f.Root)
	setIfGiven(body, "not_found_url", f.NotFound)
	setIfGiven(codes, "strategy", f.Strategy)
	setIfGiven(codes, "length", f.Length)
	setIfGiven(codes, "alphabet", f.Alphabet)
	if len(codes) > 0 {
		body["codes"] = codes
	}
	return body
}

type addDomain struct {
	domainFlags
	domainArg
}

func (c *addDomain) Run(ctx context.Context) error {
	body := c.body()
	body["domain"] = c.Domain
	return c.callAndPrint(ctx, post("/domains", body), domainDetails)
}

type editDomain struct {
	domainFlags
	domainArg
}

func (c *editDomain) Run(ctx context.Context) error {
	return c.callAndPrint(ctx, patch(c.path(), c.body()), domainDetails)
}

type removeDomain struct{ domainArg }

func (c *removeDomain) Run(ctx context.Context) error {
	return c.callAndPrint(ctx, del(c.path()), linePrinter("receipt.status"))
}

type putFile struct {
	domainArg
	File string `arg:"" predictor:"file" help:"The file to serve, or - for standard input."`
	Name string `help:"The name to serve the file under. The default is the file's own name."`
}

func (c *putFile) Run(ctx context.Context) error {
	text, err := readText(c.File)
	if err != nil {
		return err
	}
	if !utf8.ValidString(text) {
		return usageErrorf("%s is not text in UTF-8", c.File)
	}
	name := cmp.Or(c.Name, filepath.Base(c.File))
	return c.callAndPrint(ctx, put(c.path("files", name), fields{"content": text}), domainDetails)
}

type removeFile struct {
	domainArg
	Name string `arg:""`
}

func (c *removeFile) Run(ctx context.Context) error {
	return c.callAndPrint(ctx, del(c.path("files", c.Name)), domainDetails)
}
