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

// A Policy has the installation's settings against abuse. A rate or a threshold of 0 is switched off.
type Policy struct {
	AllowListOnly    bool `json:"allow_list_only" doc:"Refuse every destination that is not on the allow list."`
	RefuseShorteners bool `json:"refuse_shorteners" doc:"Refuse other link shorteners as destinations."`

	ReviewNewHosts     bool     `json:"review_new_hosts" doc:"Links to a new host wait for approval unless their creator is trusted. Anonymous links to a new host always wait."`
	Keywords           []string `json:"keywords" nullable:"false" doc:"A link waits for approval if one of these keywords is in a destination, its code or its title."`
	AnonymousWorkspace string   `json:"anonymous_workspace" doc:"The workspace for links that are made without a key. If it is empty, such links are refused."`
	PublicWorkspace    string   `json:"public_workspace" doc:"The workspace for links from the public page, which has a captcha. If it is empty, there is no public page."`

	KeyRate       int `json:"key_rate" minimum:"0" maximum:"100000000" doc:"How many links a key or a user may make or edit in a minute."`
	AddressRate   int `json:"address_rate" minimum:"0" maximum:"100000000" doc:"How many links an IP address may make or edit in a minute."`
	AnonymousRate int `json:"anonymous_rate" minimum:"0" maximum:"100000000" doc:"How many links an IP address may make in a minute without a key."`

	FeedMaxLinks    int                  `json:"feed_max_links" minimum:"0" doc:"An update of a feed waits for an admin if it would block more than this many links."`
	ScannerAction   link.ModerationState `json:"scanner_action" doc:"The effect on a link that a scanner finds malicious: none, warn or block."`
	ReportThreshold int                  `json:"report_threshold" minimum:"0" doc:"The report action is taken once this many networks have reported a link."`
	ReportAction    link.ModerationState `json:"report_action" doc:"The effect on a link that reaches the report threshold: warn or block."`
	TrafficRate     int                  `json:"traffic_rate" minimum:"0" doc:"A link's traffic is checked once it has this many visits in a minute."`
	TrafficAction   link.ModerationState `json:"traffic_action" doc:"The effect on a link with abnormal traffic: none, warn or block."`

	Reason string `json:"reason" doc:"Why the policy was last changed."`
}

func defaultPolicy() Policy {
	return Policy{
		Keywords:      []string{},
		KeyRate:       60_000,
		AddressRate:   120_000,
		AnonymousRate: 10,
		FeedMaxLinks:  1000,
		ScannerAction: link.ModerationBlock,
		ReportAction:  link.ModerationBlock,
		TrafficRate:   600,
	}
}

// readPolicy returns the stored policy. A field that is not stored has its default.
func readPolicy(ctx context.Context, q sqlscan.Querier) (Policy, error) {
	stored, err := abuse.SelectJSON[patch.Merge[Policy]](ctx, q, `SELECT body FROM policy WHERE id = 1`)
	if err != nil {
		return Policy{}, err
	}
	return stored[0].Apply(defaultPolicy()), nil
}

// Policy returns the policy.
func (ed *Editor) Policy(ctx context.Context, actor accounts.Actor) (Policy, error) {
	if err := actor.Need(accounts.Moderate); err != nil {
		return Policy{}, err
	}
	return readPolicy(ctx, ed.db)
}

// EditPolicy changes the fields that the edit gives, and returns the new policy.
func (ed *Editor) EditPolicy(ctx context.Context, actor accounts.Actor, edit patch.Merge[Policy]) (Policy, error) {
	if err := actor.Need(accounts.Administer); err != nil {
		return Policy{}, err
	}
	var after Policy
	apply := func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
		before, err := readPolicy(ctx, tx)
		if err != nil {
			return err
		}
		before.Reason = "" // A reason explains only the change that it came with.
		after, err = edit.Apply(before).normalize(ctx, tx, actor)
		if err != nil {
			return err
		}
		entry.Action = "policy.edit"
		entry.Subject = "policy"
		entry.Before = before
		entry.After = after
		_, err = tx.ExecContext(ctx, `UPDATE policy SET body = ? WHERE id = 1`, string(plainjson.Encode(after)))
		return err
	}
	err := ed.enforcer.ChangeRules(ctx, actor.Who, apply)
	return after, err
}

// normalize validates a policy, folds its keywords, and replaces the names of its workspaces with their ids.
func (p Policy) normalize(ctx context.Context, q sqlscan.Querier, actor accounts.Actor) (_ Policy, err error) {
	actions := []link.ModerationState{p.ScannerAction, p.ReportAction, p.TrafficAction}
	if slices.Contains(actions, link.ModerationReview) || slices.Max(actions) > link.ModerationBlock {
		return Policy{}, problem.Invalid("", "action_invalid", "an action is none, warn or block")
	}
	p.Keywords, err = normalizeKeywords(p.Keywords)
	if err != nil {
		return Policy{}, err
	}
	p.AnonymousWorkspace, err = resolveWorkspace(ctx, q, actor, p.AnonymousWorkspace)
	if err != nil {
		return Policy{}, problem.WithField("anonymous_workspace", err)
	}
	p.PublicWorkspace, err = resolveWorkspace(ctx, q, actor, p.PublicWorkspace)
	if err != nil {
		return Policy{}, problem.WithField("public_workspace", err)
	}
	return p, abuse.CheckReason(p.Reason)
}

func normalizeKeywords(given []string) ([]string, error) {
	if len(given) > maxKeywords {
		return nil, problem.Invalid("keywords", "too_many_keywords",
			"there are %d keywords; the limit is %d", len(given), maxKeywords)
	}
	keywords := []string{}
	for _, word := range given {
		if err := links.CheckText("keywords", word, maxKeywordLength); err != nil {
			return nil, err
		}
		word = foldText(strings.TrimSpace(word))
		if word != "" && !slices.Contains(keywords, word) {
			keywords = append(keywords, word)
		}
	}
	return keywords, nil
}

// resolveWorkspace returns the id of the workspace with a name or an id. An empty name stays empty.
func resolveWorkspace(ctx context.Context, q sqlscan.Querier, actor accounts.Actor, name string) (string, error) {
	if name == "" {
		return "", nil
	}
	workspace, err := accounts.FindWorkspace(ctx, q, actor, name)
	if err != nil {
		return "", err
	}
	return strconv.FormatInt(workspace.ID, 10), nil
}

// foldText normalizes text, so that capitals and full-width letters cannot hide a keyword.
func foldText(text string) string { return strings.ToLower(norm.NFKC.String(text)) }
