package client

import (
	"context"
	"net/http"
	"reflect"
	"strings"

	"github.com/alecthomas/kong"
)

type policy struct {
	Show showPolicy `cmd:"" default:"withargs" help:"Show the policy."`
	Set  setPolicy  `cmd:"" help:"Change it."`
}

var policyDetails = details(
	"allow_list_only",
	"refuse_shorteners",
	"review_new_hosts",
	"keywords",
	"anonymous_workspace",
	"public_workspace",
	"key_rate",
	"address_rate",
	"anonymous_rate",
	"feed_max_links",
	"scanner_action",
	"report_threshold",
	"report_action",
	"traffic_rate",
	"traffic_action",
	"reason",
)

type showPolicy struct{ server }

func (c *showPolicy) Run(ctx context.Context) error {
	return c.do(ctx, get("/policy", nil), policyDetails)
}

// policyFlags encodes as the fields that were given.
type policyFlags struct {
	AllowListOnly      *bool    `json:"allow_list_only,omitzero" negatable:"" help:"Refuse every destination that is not on the allow list."`
	RefuseShorteners   *bool    `json:"refuse_shorteners,omitzero" negatable:"" help:"Refuse other link shorteners as destinations."`
	ReviewNewHosts     *bool    `json:"review_new_hosts,omitzero" negatable:"" help:"Links to a new host wait for approval unless their creator is trusted."`
	Keywords           []string `json:"keywords,omitzero" placeholder:"WORD" help:"A link with one of these waits for approval. Replaces all; empty for none."`
	AnonymousWorkspace *string  `json:"anonymous_workspace,omitzero" placeholder:"NAME" help:"Takes the links that are made without a key; empty for none."`
	PublicWorkspace    *string  `json:"public_workspace,omitzero" placeholder:"NAME" help:"Takes the links from the public page; empty for no such page."`
	KeyRate            *int     `json:"key_rate,omitzero" placeholder:"N" help:"Links that a key or a user may make or edit in a minute; 0 for any number."`
	AddressRate        *int     `json:"address_rate,omitzero" placeholder:"N" help:"The same for an address."`
	AnonymousRate      *int     `json:"anonymous_rate,omitzero" placeholder:"N" help:"The same for an address without a key."`
	FeedMaxLinks       *int     `json:"feed_max_links,omitzero" placeholder:"N" help:"An update of a feed that would block more links waits for an admin."`
	ScannerAction      *string  `json:"scanner_action,omitzero" placeholder:"ACTION" help:"For what a scanner finds malicious: none, warn or block."`
	ReportThreshold    *int     `json:"report_threshold,omitzero" placeholder:"N" help:"Reports from so many networks bring the report action; 0 for never."`
	ReportAction       *string  `json:"report_action,omitzero" placeholder:"ACTION" help:"warn or block."`
	TrafficRate        *int     `json:"traffic_rate,omitzero" placeholder:"N" help:"A link's traffic is judged from so many visits in a minute; 0 for never."`
	TrafficAction      *string  `json:"traffic_action,omitzero" placeholder:"ACTION" help:"For abnormal traffic: none, warn or block."`
	Reason             string   `json:"reason,omitzero" help:"Kept in the audit log."`
}

type setPolicy struct {
	policyFlags
	server
}

func (c *setPolicy) Run(ctx context.Context) error {
	if reflect.ValueOf(c.policyFlags).IsZero() {
		return usage("say what to change, as with --refuse-shorteners")
	}
	return c.do(ctx, request{method: http.MethodPatch, path: "/policy", body: c.policyFlags}, policyDetails)
}

// patternList is the block list or the allow list, as the command's name says.
type patternList struct {
	List   listPatterns `cmd:"" default:"withargs" help:"Show the list."`
	Add    editPatterns `cmd:"" help:"Put patterns on it. Links that exist stay as they are."`
	Remove editPatterns `cmd:"" help:"Take patterns off it."`
}

func listPath(line *kong.Context) string {
	return at("lists", strings.TrimSuffix(line.Selected().Parent.Name, "list"))
}

var patternTable = table("entries", "pattern", "time", "actor.name", "reason")

type listPatterns struct{ server }

func (c *listPatterns) Run(ctx context.Context, line *kong.Context) error {
	return c.do(ctx, get(listPath(line), nil), patternTable)
}

type editPatterns struct {
	Patterns []string `arg:"" sep:"none" help:"Each is like example.com, *.example.com or example.com/path."`
	Reason   string   `help:"Kept in the audit log."`
	server
}

func (c *editPatterns) Run(ctx context.Context, line *kong.Context) error {
	return c.do(
		ctx,
		post(listPath(line)+at(line.Selected().Name), fields{"patterns": c.Patterns, "reason": c.Reason}),
		patternTable,
	)
}

type standings struct {
	List listStandings `cmd:"" default:"withargs" help:"List them."`
	Set  setStanding   `cmd:"" help:"Set that of a workspace, a creator, a key or a link."`
}

var standingFields = []string{
	"subject",
	"name",
	"trusted",
	"exempt",
	"rate",
	"max_links",
	"max_links_per_day",
	"reason",
}

type listStandings struct{ server }

func (c *listStandings) Run(ctx context.Context) error {
	return c.do(ctx, get("/standings", nil), table("standings", standingFields...))
}

type setStanding struct {
	party
	Trusted        string `enum:",yes,no,default" default:"" help:"yes, no or default: whether links to a new host go without review."`
	Exempt         *bool  `negatable:"" help:"Nothing automatic stops its links, and their traffic is not judged."`
	Rate           *int   `placeholder:"N" help:"Links that each key or user may make or edit in a minute; 0 for the policy's rates."`
	MaxLinks       *int   `placeholder:"N" help:"A workspace's quota; 0 for none."`
	MaxLinksPerDay *int   `placeholder:"N" help:"A workspace's quota for a day in UTC; 0 for none."`
	Reason         string `help:"Kept with the standing."`
	server
}

func (c *setStanding) Run(ctx context.Context) error {
	body := c.body()
	body["reason"] = c.Reason
	if c.Trusted != "" {
		body["trusted"] = fields{"yes": true, "no": false}[c.Trusted]
	}
	set(body, "exempt", c.Exempt)
	set(body, "rate", c.Rate)
	set(body, "max_links", c.MaxLinks)
	set(body, "max_links_per_day", c.MaxLinksPerDay)
	return c.do(ctx, request{method: http.MethodPatch, path: "/standings", body: body}, details(standingFields...))
}
