package client

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/internal/link"
)

type aliases struct {
	List   listAliases `cmd:"" default:"withargs" help:"List a link's other addresses."`
	Add    addAlias    `cmd:"" help:"Give a link another address."`
	Remove removeAlias `cmd:"" help:"Remove an alias, so that its address no longer works."`
}

type listAliases struct{ linkArg }

func (c *listAliases) Run(ctx context.Context) error {
	return c.callOnLink(ctx, get("", nil), printAliases)
}

func printAliases(l object) {
	for _, alias := range l.list("aliases") {
		fmt.Println(alias.text("short_url"))
	}
}

// aliasNamed returns the alias of a link that has a short URL, with or without its scheme, or else a code that is not
// also the link's own. It returns nil if there is none.
func aliasNamed(l object, name string) object {
	address := addressOf(name)
	for _, alias := range l.list("aliases") {
		hasCode := alias.text("code") == name && l.text("code") != name
		if hasCode || alias.text("domain")+"/"+alias.text("code") == address {
			return alias
		}
	}
	return nil
}

// addressOf returns a short URL without its scheme and its percent-encoding.
func addressOf(shortURL string) string {
	_, address, hasScheme := strings.Cut(shortURL, "://")
	if !hasScheme {
		address = shortURL
	}
	return link.Unescape(strings.TrimSpace(address))
}

// aliasArgs name a link and one of its aliases.
type aliasArgs struct {
	linkArg
	Alias  string `arg:"" help:"The alias's code, or its short URL."`
	Domain string `placeholder:"HOST" help:"The short domain of that code, if it is not the link's own."`
}

// address returns the alias's domain and code. A code can contain a slash, so the argument is a short URL only if it
// has a scheme or begins with one of the short domains.
func (c aliasArgs) address(ctx context.Context) (domain, code string, _ error) {
	host, code, hasPath := strings.Cut(addressOf(c.Alias), "/")
	if !hasPath || c.Domain != "" {
		return c.Domain, c.Alias, nil
	}
	var list object
	if err := c.call(ctx, get("/domains", nil), &list); err != nil {
		return "", "", err
	}
	isHost := func(d object) bool { return strings.EqualFold(d.text("domain"), host) }
	if strings.Contains(c.Alias, "://") || slices.ContainsFunc(list.list("domains"), isHost) {
		return host, code, nil
	}
	return "", c.Alias, nil
}

type addAlias struct{ aliasArgs }

func (c *addAlias) Run(ctx context.Context) error {
	domain, code, err := c.address(ctx)
	if err != nil {
		return err
	}
	return c.callOnLink(ctx, post("/aliases", fields{"code": code, "domain": domain}), printAliases)
}

type removeAlias struct{ aliasArgs }

func (c *removeAlias) Run(ctx context.Context) error {
	domain, code, err := c.address(ctx)
	if err != nil {
		return err
	}
	r := del("/aliases")
	r.query = map[string]string{"code": code, "domain": domain}
	return c.callOnLink(ctx, r, printAliases)
}
