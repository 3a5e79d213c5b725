// Package takedown is what a moderator does with a complaint: it finds the addresses in the text, looks up their
// links, and takes down a host, a prefix, a creator, a key, a workspace or a link.
package takedown

import (
	"cmp"
	"context"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/abuse"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/cases"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/policy"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/linktotals"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/controlplane/internal/links/domains"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// previewLinks is how many links a preview shows.
const previewLinks = 10

// Moderation finds links for moderators, and takes them down.
type Moderation struct {
	db       *db.DB
	links    *links.Store
	cases    *cases.Store
	enforcer *policy.Enforcer
	parties  *abuse.PartyFinder
}

// NewModeration returns the moderators' look-up and takedown.
func NewModeration(
	d *db.DB,
	linkStore *links.Store,
	caseStore *cases.Store,
	enforcer *policy.Enforcer,
	parties *abuse.PartyFinder,
) *Moderation {
	return &Moderation{db: d, links: linkStore, cases: caseStore, enforcer: enforcer, parties: parties}
}

// A Target selects the links of a takedown. Apart from Subdomains, exactly one of its fields is set.
type Target struct {
	Host       string `json:"host,omitempty" doc:"The host of any of a link's destinations, with or without www. If a URL is given, only its host counts."`
	Subdomains bool   `json:"subdomains,omitempty" doc:"Whether the takedown also covers all subdomains of the host."`
	Prefix     string `json:"prefix,omitempty" doc:"The start of a destination, such as example.com/path."`
	abuse.Party
}

// A Takedown is a request to stop the links of a target, and to refuse new ones.
type Takedown struct {
	Target
	Reason string `json:"reason,omitempty"`
	Warn   bool   `json:"warn,omitempty" doc:"Show a warning page before the links instead of blocking them."`
}

// TakeDown first commits the decision, together with a ban by which the edges stop all the target's links at once.
// Each link then gets its own moderation state. Repeating a takedown returns the same case, and never weakens it.
func (m *Moderation) TakeDown(ctx context.Context, actor accounts.Actor, t Takedown) (cases.Outcome, error) {
	newCase, linkIDs, err := m.resolveTarget(ctx, actor, t)
	if err != nil {
		return cases.Outcome{}, err
	}
	var c cases.Record
	err = m.cases.Commit(ctx, func(ctx context.Context, tx cases.Tx) (err error) {
		c, err = tx.Latest(ctx, newCase.Topic)
		if err != nil {
			return err
		}
		next := cases.Decision{Action: "block", Effect: link.ModerationBlock, Reason: t.Reason, Who: actor.Who}
		if t.Warn {
			next.Action = "warn"
			next.Effect = link.ModerationWarn
		}
		if c.Effect >= next.Effect {
			return nil
		}
		if c.Effect == link.ModerationNone {
			c = newCase
			next.Action = "open"
		}
		c.Decide(next, tx.Log.Now)
		return tx.Save(ctx, &c, linkIDs)
	})
	if err != nil {
		return cases.Outcome{}, err
	}
	return m.cases.Apply(ctx, c)
}

// resolveTarget validates a takedown, and returns the unsaved case for its target. The case has a ban unless the
// target is a single link, whose id is then returned.
func (m *Moderation) resolveTarget(
	ctx context.Context,
	actor accounts.Actor,
	t Takedown,
) (c cases.Record, linkIDs []int64, _ error) {
	if err := t.check(actor); err != nil {
		return cases.Record{}, nil, err
	}
	if t.Party == (abuse.Party{}) {
		pattern, err := t.pattern()
		if err != nil {
			return cases.Record{}, nil, err
		}
		c = cases.Finding{Kind: cases.KindTakedown, Subject: string(pattern)}.NewRecord()
		c.Ban = &link.Ban{Pattern: pattern}
		return c, nil, nil
	}
	party, err := m.parties.Find(ctx, actor, t.Party)
	if err != nil {
		return cases.Record{}, nil, err
	}
	// The name is set afterwards, so that the topic stays the same when the party is renamed.
	c = cases.Finding{Kind: cases.KindTakedown, Source: abuse.Subject(party.Kind, party.ID)}.NewRecord()
	if party.Kind == "link" {
		c.Subject = party.Name
		return c, []int64{party.ID}, nil
	}
	c.Subject = party.Kind + " " + party.Name
	c.Ban = &link.Ban{Owner: party.Owner}
	return c, nil, nil
}

func (t Takedown) check(actor accounts.Actor) error {
	if err := actor.Need(accounts.Moderate); err != nil {
		return err
	}
	targets := append(t.Fields(), t.Host, t.Prefix)
	if err := abuse.CheckExactlyOne(targets, "host, prefix, creator, key, workspace and link"); err != nil {
		return err
	}
	if err := abuse.CheckReason(t.Reason); err != nil {
		return err
	}
	if t.Subdomains && t.Host == "" {
		return problem.Invalid("subdomains", "target_invalid", "subdomains goes with host")
	}
	return nil
}

func (t Target) pattern() (link.Pattern, error) {
	if t.Prefix != "" {
		p, err := link.ParsePattern(t.Prefix)
		return p, problem.WithField("prefix", err)
	}
	p, err := link.ParsePattern(t.Host)
	if err != nil {
		return "", problem.WithField("host", err)
	}
	host := link.Pattern(link.TrimWWW(p.Host()))
	if t.Subdomains || p.HasSubdomains() {
		host = "*." + host
	}
	return host, nil
}

// A Preview says what a takedown would stop.
type Preview struct {
	Subject    string
	Links      int
	Workspaces int
	// Domains has the domains whose root or not-found redirect the takedown would stop.
	Domains []string
	// Blocked is true if an earlier takedown already blocks the same target.
	Blocked bool
	// Hottest has the links with the most clicks.
	Hottest []links.Link
}

// Preview returns what a takedown would stop, and changes nothing.
func (m *Moderation) Preview(ctx context.Context, actor accounts.Actor, t Takedown) (Preview, error) {
	c, ids, err := m.resolveTarget(ctx, actor, t)
	if err != nil {
		return Preview{}, err
	}
	p := Preview{Subject: c.Subject, Workspaces: 1}
	if c.Ban != nil {
		rules, err := m.enforcer.CurrentRules(ctx)
		if err != nil {
			return Preview{}, err
		}
		p.Blocked = rules.IsBlocked(*c.Ban)
		found, err := m.links.FindBanned(ctx, *c.Ban)
		if err != nil {
			return Preview{}, err
		}
		ids = cases.IDsOf(found)
		p.Workspaces = countWorkspaces(found)
		p.Domains, err = domains.FindBanned(ctx, m.db, *c.Ban)
		if err != nil {
			return Preview{}, err
		}
	}
	totals, err := linktotals.Read(ctx, m.db, ids)
	if err != nil {
		return Preview{}, err
	}
	slices.SortStableFunc(ids, func(a, b int64) int { return cmp.Compare(totals[b].Clicks, totals[a].Clicks) })
	p.Links = len(ids)
	p.Hottest, err = m.links.GetInOrder(ctx, actor, ids[:min(len(ids), previewLinks)])
	return p, err
}

func countWorkspaces(refs []links.Ref) int {
	workspaces := map[int64]bool{}
	for _, ref := range refs {
		workspaces[ref.Workspace] = true
	}
	return len(workspaces)
}
