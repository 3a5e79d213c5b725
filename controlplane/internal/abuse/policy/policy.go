package policy

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/edgelink/edgelink/controlplane/internal/abuse"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/patch"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

const (
	maxKeywords      = 1000
	maxKeywordLength = 100
)

// A Policy is the installation's choices. A rate or a threshold of 0 is off.
type Policy struct {
	AllowListOnly    bool `json:"allow_list_only" doc:"Refuse every destination that is not on the allow list."`
	RefuseShorteners bool `json:"refuse_shorteners" doc:"Refuse other link shorteners as destinations."`

	ReviewNewHosts     bool     `json:"review_new_hosts" doc:"Links to a new host wait for approval unless their creator is trusted. Anonymous ones always do."`
	Keywords           []string `json:"keywords" nullable:"false" doc:"A link with one of these in a destination, its code or its title waits for approval."`
	AnonymousWorkspace string   `json:"anonymous_workspace" doc:"Takes the links that are made without a key. Empty for none."`
	PublicWorkspace    string   `json:"public_workspace" doc:"Takes the links from the public page, which has a captcha. Empty for no such page."`

	KeyRate       int `json:"key_rate" minimum:"0" maximum:"100000000" doc:"Links that a key or a user may make or edit in a minute."`
	AddressRate   int `json:"address_rate" minimum:"0" maximum:"100000000" doc:"The same for an address."`
	AnonymousRate int `json:"anonymous_rate" minimum:"0" maximum:"100000000" doc:"The same for an address without a key."`

	FeedMaxLinks    int                  `json:"feed_max_links" minimum:"0" doc:"An update of a feed that would block more links waits for an admin."`
	ScannerAction   link.ModerationState `json:"scanner_action" doc:"For what a scanner finds malicious: none, warn or block."`
	ReportThreshold int                  `json:"report_threshold" minimum:"0" doc:"Reports from so many networks bring the report action."`
	ReportAction    link.ModerationState `json:"report_action" doc:"warn or block."`
	TrafficRate     int                  `json:"traffic_rate" minimum:"0" doc:"A link's traffic is judged from so many visits in a minute."`
	TrafficAction   link.ModerationState `json:"traffic_action" doc:"For abnormal traffic: none, warn or block."`

	Reason string `json:"reason" doc:"Why it was last changed."`
}

func defaultPolicy() Policy {
	return Policy{
		Keywords: []string{}, KeyRate: 60_000, AddressRate: 120_000, AnonymousRate: 10,
		FeedMaxLinks: 1000, ScannerAction: link.ModerationBlock, ReportAction: link.ModerationBlock, TrafficRate: 600,
	}
}

// readPolicy gives a field that is not stored its default.
func readPolicy(ctx context.Context, q sqlscan.Querier) (Policy, error) {
	stored, err := abuse.SelectJSON[patch.Merge[Policy]](ctx, q, `SELECT body FROM policy WHERE id = 1`)
	if err != nil {
		return Policy{}, err
	}
	return stored[0].Apply(defaultPolicy()), nil
}

// Policy returns the policy.
func (d *Editor) Policy(ctx context.Context, actor accounts.Actor) (Policy, error) {
	if err := actor.Need(accounts.Moderate); err != nil {
		return Policy{}, err
	}
	return readPolicy(ctx, d.db)
}

// EditPolicy changes the fields that are given.
func (d *Editor) EditPolicy(ctx context.Context, actor accounts.Actor, edit patch.Merge[Policy]) (p Policy, err error) {
	if err := actor.Need(accounts.Administer); err != nil {
		return Policy{}, err
	}
	err = d.enforcer.ChangeRules(
		ctx,
		actor.Who,
		func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
			before, err := readPolicy(ctx, tx)
			if err != nil {
				return err
			}
			before.Reason = ""
			if p, err = edit.Apply(before).normalize(ctx, tx, actor); err != nil {
				return err
			}
			entry.Action = "policy.edit"
			entry.Subject = "policy"
			entry.Before = before
			entry.After = p
			_, err = tx.ExecContext(ctx, `UPDATE policy SET body = ? WHERE id = 1`, string(plainjson.Encode(p)))
			return err
		},
	)
	return p, err
}

func (p Policy) normalize(ctx context.Context, q sqlscan.Querier, actor accounts.Actor) (Policy, error) {
	actions := []link.ModerationState{p.ScannerAction, p.ReportAction, p.TrafficAction}
	if slices.Contains(actions, link.ModerationReview) || slices.Max(actions) > link.ModerationBlock {
		return p, problem.Invalid("", "action_invalid", "an action is none, warn or block")
	}
	if n := len(p.Keywords); n > maxKeywords {
		return p, problem.Invalid(
			"keywords",
			"too_many_keywords",
			"there are %d keywords; the limit is %d",
			n,
			maxKeywords,
		)
	}
	keywords := []string{}
	for _, word := range p.Keywords {
		if err := links.CheckText("keywords", word, maxKeywordLength); err != nil {
			return p, err
		}
		if word = foldText(strings.TrimSpace(word)); word != "" && !slices.Contains(keywords, word) {
			keywords = append(keywords, word)
		}
	}
	p.Keywords = keywords
	for field, ref := range map[string]*string{"anonymous_workspace": &p.AnonymousWorkspace, "public_workspace": &p.PublicWorkspace} {
		if *ref == "" {
			continue
		}
		workspace, err := accounts.FindWorkspace(ctx, q, actor, *ref)
		if err != nil {
			return p, problem.WithField(field, err)
		}
		*ref = strconv.FormatInt(workspace.ID, 10)
	}
	return p, abuse.CheckReason(p.Reason)
}

// foldText keeps capitals and full-width letters from hiding a keyword.
func foldText(text string) string { return strings.ToLower(norm.NFKC.String(text)) }
