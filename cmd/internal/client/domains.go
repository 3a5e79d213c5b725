package client

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"
	"unicode/utf8"
)

type domains struct {
	List       listDomains       `cmd:"" default:"withargs" help:"List the short domains."`
	Add        addDomain         `cmd:"" help:"Add a short domain."`
	Edit       editDomain        `cmd:"" help:"Change a short domain."`
	Remove     removeDomain      `cmd:"" help:"Remove a short domain that has no links."`
	PutFile    putFile           `cmd:"" help:"Serve robots.txt, apple-app-site-association, assetlinks.json or a verification file."`
	RemoveFile removeFile        `cmd:"" help:"Stop serving a file."`
	Missed     listMissedCodes   `cmd:"" help:"List the unknown codes that people ask for most."`
	Dismiss    dismissMissedCode `cmd:"" help:"Take a code off the list of missed codes."`
}

var domainDetails = detailsPrinter(
	"base_url",
	"default",
	"workspace_id",
	"codes.strategy",
	"codes.length",
	"codes.alphabet",
	"ignore_case",
	"root_url",
	"not_found_url",
	"fall_through",
	"language",
	"brand.name",
	"brand.logo",
	"brand.favicon",
	"brand.color",
	"brand.support_url",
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
	Alphabet *string `placeholder:"NAME" help:"The alphabet of new codes: base62; readable, which has no look-alike characters; or in one case lower, upper, readable-lower or readable-upper."`
	Root     *string `placeholder:"URL" help:"Where the domain's root redirects to."`
	NotFound *string `placeholder:"URL" help:"Where unknown codes redirect to."`

	IgnoreCase  *bool `negatable:"" help:"When no link has the exact code, answer with the one that differs only in case."`
	FallThrough *bool `negatable:"" help:"Add the visitor's path and query to the --not-found URL."`

	Language   *string `placeholder:"CODE" help:"The language of the pages for visitors whose own they lack: en, zh, es, fr, de, pt or ja."`
	BrandName  *string `placeholder:"TEXT" help:"The name on the visitor pages."`
	Color      *string `placeholder:"HEX" help:"The colour of the visitor pages, such as 00aa66."`
	SupportURL *string `placeholder:"URL" help:"The web page at which visitors get help."`
	Logo       *string `placeholder:"FILE" predictor:"file" help:"An image for the visitor pages. An empty value removes it."`
	Favicon    *string `placeholder:"FILE" predictor:"file" help:"The domain's icon. An empty value removes it."`
}

// body returns the request's body, for which it uploads the images that the flags name.
func (f domainFlags) body(ctx context.Context, api apiClient) (fields, error) {
	body := fields{}
	setIfGiven(body, "workspace", f.Owner)
	setIfGiven(body, "root_url", f.Root)
	setIfGiven(body, "not_found_url", f.NotFound)
	setIfGiven(body, "ignore_case", f.IgnoreCase)
	setIfGiven(body, "fall_through", f.FallThrough)
	setIfGiven(body, "language", f.Language)

	codes := fields{}
	setIfGiven(codes, "strategy", f.Strategy)
	setIfGiven(codes, "length", f.Length)
	setIfGiven(codes, "alphabet", f.Alphabet)
	if len(codes) > 0 {
		body["codes"] = codes
	}

	brand, err := f.brand(ctx, api)
	if len(brand) > 0 {
		body["brand"] = brand
	}
	return body, err
}

func (f domainFlags) brand(ctx context.Context, api apiClient) (fields, error) {
	brand := fields{}
	setIfGiven(brand, "name", f.BrandName)
	setIfGiven(brand, "color", f.Color)
	setIfGiven(brand, "support_url", f.SupportURL)
	for name, path := range map[string]*string{"logo": f.Logo, "favicon": f.Favicon} {
		setIfGiven(brand, name, path)
		if path == nil || *path == "" {
			continue
		}
		reference, err := api.uploadImage(ctx, *path)
		if err != nil {
			return nil, err
		}
		brand[name] = reference
	}
	return brand, nil
}

type addDomain struct {
	domainFlags
	domainArg
}

func (c *addDomain) Run(ctx context.Context) error {
	body, err := c.body(ctx, c.apiClient)
	if err != nil {
		return err
	}
	body["domain"] = c.Domain
	return c.callAndPrint(ctx, post("/domains", body), domainDetails)
}

type editDomain struct {
	domainFlags
	domainArg
}

func (c *editDomain) Run(ctx context.Context) error {
	body, err := c.body(ctx, c.apiClient)
	if err != nil {
		return err
	}
	return c.callAndPrint(ctx, patch(c.path(), body), domainDetails)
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

var missedCodesTable = tablePrinter("missed_codes", "code", "misses", "first_missed_at", "last_missed_at")

type listMissedCodes struct{ domainArg }

func (c *listMissedCodes) Run(ctx context.Context) error {
	return c.callAndPrint(ctx, get(c.path("missed-codes"), nil), missedCodesTable)
}

type dismissMissedCode struct {
	domainArg
	Code string `arg:"" help:"The code, as the list has it."`
}

func (c *dismissMissedCode) Run(ctx context.Context) error {
	dismiss := del(c.path("missed-codes"))
	dismiss.query = map[string]string{"code": c.Code}
	return c.callAndPrint(ctx, dismiss, missedCodesTable)
}
