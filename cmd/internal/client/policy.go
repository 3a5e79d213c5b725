package client

import (
	"context"
	"reflect"
)

type policy struct {
	Show showPolicy `cmd:"" default:"withargs" help:"Show the policy."`
	Set  setPolicy  `cmd:"" help:"Change the policy."`
}

var policyDetails = detailsPrinter(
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

type showPolicy struct{ apiClient }

func (c *showPolicy) Run(ctx context.Context) error {
	return c.callAndPrint(ctx, get("/policy", nil), policyDetails)
}

// policyFlags is also the request body. Only the flags that were given are encoded.
type policyFlags struct {
	AllowListOnly      *bool    `json:"allow_list_only,omitzero" negatable:"" help:"Refuse every destination that is not on the allow list."`
	RefuseShorteners   *bool    `json:"refuse_shorteners,omitzero" negatable:"" help:"Refuse other link shorteners as destinations."`
	ReviewNewHosts     *bool    `json:"review_new_hosts,omitzero" negatable:"" help:"Links to a new host wait for approval unless their creator is trusted."`
	Keywords           []string `json:"keywords,omitzero" placeholder:"WORD" help:"Links that contain one of these words wait for approval. The list replaces the current one, and an empty value clears it."`
	AnonymousWorkspace *string  `json:"anonymous_workspace,omitzero" placeholder:"NAME" help:"The workspace for links that are made without a key. An empty value refuses such links."`
	PublicWorkspace    *string  `json:"public_workspace,omitzero" placeholder:"NAME" help:"The workspace for links that are made on the public page. An empty value turns the page off."`
	KeyRate            *int     `json:"key_rate,omitzero" placeholder:"N" help:"How many links a key or a user may make or edit in a minute. 0 means no limit."`
	AddressRate        *int     `json:"address_rate,omitzero" placeholder:"N" help:"How many links an IP address may make or edit in a minute. 0 means no limit."`
	AnonymousRate      *int     `json:"anonymous_rate,omitzero" placeholder:"N" help:"How many links an IP address may make in a minute without a key. 0 means no limit."`
	FeedMaxLinks       *int     `json:"feed_max_links,omitzero" placeholder:"N" help:"A feed update that would block more than this many links waits for an admin's approval."`
	ScannerAction      *string  `json:"scanner_action,omitzero" placeholder:"ACTION" help:"The action for links that a scanner finds malicious: none, warn or block."`
	ReportThreshold    *int     `json:"report_threshold,omitzero" placeholder:"N" help:"Apply --report-action once this many networks have reported a link. 0 means never."`
	ReportAction       *string  `json:"report_action,omitzero" placeholder:"ACTION" help:"The action for links that reach --report-threshold: warn or block."`
	TrafficRate        *int     `json:"traffic_rate,omitzero" placeholder:"N" help:"Check a link for abnormal traffic once it has this many visits in a minute. 0 means never."`
	TrafficAction      *string  `json:"traffic_action,omitzero" placeholder:"ACTION" help:"The action for links with abnormal traffic: none, warn or block."`
	Reason             string   `json:"reason,omitzero" help:"The reason, which is stored in the audit log."`
}

type setPolicy struct {
	policyFlags
	apiClient
}

func (c *setPolicy) Run(ctx context.Context) error {
	if reflect.ValueOf(c.policyFlags).IsZero() {
		return usageErrorf("say what to change, as with --refuse-shorteners")
	}
	return c.callAndPrint(ctx, patch("/policy", c.policyFlags), policyDetails)
}
