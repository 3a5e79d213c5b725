// Package takedown is what the abuse desk does with a complaint: it finds the addresses in the text, looks up their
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

// Moderation finds links for moderators, and takes them down.
type Moderation struct {
	db       *db.DB
	links    *links.Store
	cases    *cases.Store
	enforcer *policy.Enforcer
	parties  *abuse.PartyFinder
}

// NewModeration returns the look-up and the takedown.
func NewModeration(
	d *db.DB,
	linkStore *links.Store,
	caseStore *cases.Store,
	enforcer *policy.Enforcer,
	parties *abuse.PartyFinder,
) *Moderation {
	return &Moderation{
		db:       d,
		links:    linkStore,
		cases:    caseStore,
		enforcer: enforcer,
		parties:  parties,
	}
}

// previewLinks is how many links a preview shows.
const previewLinks = 10

// A Target is what a takedown is for. One of its fields is set, besides subdomains.
type Target struct {
	Host       string `json:"host,omitempty" doc:"That of any of a link's destinations, with or without www. Of a URL, only the host counts."`
	Subdomains bool   `json:"subdomains,omitempty" doc:"Also all hosts below it."`
	Prefix     string `json:"prefix,omitempty" doc:"The start of a destination, as example.com/path."`
	abuse.Party
}

// A Takedown stops the links of a target, and refuses new ones.
type Takedown struct {
	Target
	Reason string `json:"reason,omitempty"`
	Warn   bool   `json:"warn,omitempty" doc:"Put a warning page before the links in place of blocking them."`
}

// resolveTarget returns the case that a target would get and, for a single link, that.
func (d *Moderation) resolveTarget(
	ctx context.Context,
	actor accounts.Actor,
	t Takedown,
) (c cases.Record, single []int64, _ error) {
	names := "host, prefix, creator, key, workspace and link"
	if err := cmp.Or(
		actor.Need(accounts.Moderate),
		abuse.CheckExactlyOne(append(t.Fields(), t.Host, t.Prefix), names),
		abuse.CheckReason(t.Reason),
	); err != nil {
		return cases.Record{}, nil, err
	}
	if t.Subdomains && t.Host == "" {
		return cases.Record{}, nil, problem.Invalid("subdomains", "target_invalid", "subdomains goes with host")
	}
	if t.Party == (abuse.Party{}) {
		p, err := t.pattern()
		c = cases.Finding{Kind: cases.KindTakedown, Subject: string(p)}.NewRecord()
		c.Ban = &link.Ban{Pattern: p}
		return c, nil, err
	}
	p, err := d.parties.Find(ctx, actor, t.Party)
	c = cases.Finding{Kind: cases.KindTakedown, Source: abuse.Subject(p.Kind, p.ID)}.NewRecord()
	if p.Kind == "link" {
		c.Subject = p.Name
		single = []int64{p.ID}
	} else {
		c.Subject = p.Kind + " " + p.Name
		c.Ban = &link.Ban{Owner: p.Owner}
	}
	return c, single, err
}

func (t Target) pattern() (link.Pattern, error) {
	if t.Prefix != "" {
		p, err := link.ParsePattern(t.Prefix)
		return p, problem.WithField("prefix", err)
	}
	p, err := link.ParsePattern(t.Host)
	host := link.Pattern(link.TrimWWW(p.Host()))
	if t.Subdomains || p.HasSubdomains() {
		host = "*." + host
	}
	return host, problem.WithField("host", err)
}

// TakeDown commits the block first, and with it a ban by which edges stop all the links
// at once. Each link then gets its own hold. The same takedown again is the same case.
func (d *Moderation) TakeDown(ctx context.Context, actor accounts.Actor, t Takedown) (cases.Outcome, error) {
	blank, single, err := d.resolveTarget(ctx, actor, t)
	if err != nil {
		return cases.Outcome{}, err
	}
	var c cases.Record
	err = d.cases.Commit(ctx, func(ctx context.Context, docket cases.Tx) (err error) {
		if c, err = docket.Latest(ctx, blank.Topic); err != nil {
			return err
		}
		next := cases.Decision{Action: "block", Effect: link.ModerationBlock, Reason: t.Reason, Who: actor.Who}
		if t.Warn {
			next.Action = "warn"
			next.Effect = link.ModerationWarn
		}
		if c.Effect == link.ModerationNone {
			c = blank
			next.Action = "open"
		} else if c.Effect >= next.Effect {
			return nil
		}
		c.Decide(next, docket.Tx.Now)
		return docket.Save(ctx, &c, single)
	})
	if err != nil {
		return cases.Outcome{}, err
	}
	return d.cases.Apply(ctx, c)
}

// A Preview is what a takedown would hit.
type Preview struct {
	Subject    string
	Links      int
	Workspaces int
	// Domains is those whose root or not-found URL it would stop.
	Domains []string
	// Blocked is true if an earlier takedown of the same target blocks it already.
	Blocked bool
	// Hottest is the links with the most clicks.
	Hottest []links.Link
}

// Preview changes nothing.
func (d *Moderation) Preview(ctx context.Context, actor accounts.Actor, t Takedown) (Preview, error) {
	c, ids, err := d.resolveTarget(ctx, actor, t)
	if err != nil {
		return Preview{}, err
	}
	r := Preview{Subject: c.Subject, Workspaces: 1}
	if c.Ban != nil {
		rules, err := d.enforcer.CurrentRules(ctx)
		if err != nil {
			return Preview{}, err
		}
		r.Blocked = rules.IsBlocked(*c.Ban)
		found, err := d.links.Banned(ctx, *c.Ban)
		if err != nil {
			return Preview{}, err
		}
		workspaces := map[int64]bool{}
		for _, ref := range found {
			workspaces[ref.Workspace] = true
		}
		ids = cases.IDsOf(found)
		r.Workspaces = len(workspaces)
		if r.Domains, err = domains.StoppedBy(ctx, d.db, *c.Ban); err != nil {
			return Preview{}, err
		}
	}
	totals, err := linktotals.Read(ctx, d.db, ids)
	if err != nil {
		return Preview{}, err
	}
	slices.SortStableFunc(ids, func(a, b int64) int { return cmp.Compare(totals[b].Clicks, totals[a].Clicks) })
	r.Links = len(ids)
	r.Hottest, err = d.links.InOrder(ctx, actor, ids[:min(len(ids), previewLinks)])
	return r, err
}
