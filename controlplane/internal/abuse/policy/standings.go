package policy

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/abuse"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/feeds"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/patch"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

const (
	maxStandings = 20_000
	maxRate      = 100_000_000
)

// A Standing overrides the policy for one workspace, creator, key or link.
type Standing struct {
	Subject string `json:"subject" example:"workspace/1"`
	Name    string `json:"name"`
	Terms
	Reason string    `json:"reason"`
	Who    audit.Who `json:"actor"`
	Time   time.Time `json:"time"`
}

// Terms are the overrides of a standing. Where a term is zero, the policy applies.
type Terms struct {
	Trusted        *bool `json:"trusted,omitempty" doc:"Whether the subject's links to a new host go without review."`
	Exempt         bool  `json:"exempt,omitempty" doc:"Whether the subject's links are never stopped automatically, and their traffic is not checked."`
	Rate           int   `json:"rate,omitempty" doc:"A rate limit in links per minute, which replaces the policy's rates."`
	MaxLinks       int64 `json:"max_links,omitempty"`
	MaxLinksPerDay int64 `json:"max_links_per_day,omitempty"`
}

// A StandingEdit changes the terms that it gives. Null removes a term, so that the policy applies again.
type StandingEdit struct {
	abuse.Party
	Trusted        patch.Field[bool]  `json:"trusted" required:"false"`
	Exempt         patch.Field[bool]  `json:"exempt" required:"false"`
	Rate           patch.Field[int]   `json:"rate" required:"false" doc:"How many links each key or user may make or edit in a minute."`
	MaxLinks       patch.Field[int64] `json:"max_links" required:"false" doc:"How many links a workspace may have."`
	MaxLinksPerDay patch.Field[int64] `json:"max_links_per_day" required:"false" doc:"How many links a workspace may make in a day, which ends at midnight UTC."`
	Reason         string             `json:"reason,omitempty"`
}

func readStandings(ctx context.Context, q sqlscan.Querier, clause string) ([]Standing, error) {
	return abuse.SelectJSON[Standing](ctx, q, `SELECT body FROM standings `+clause)
}

// Standings returns all standings, sorted by subject.
func (ed *Editor) Standings(ctx context.Context, actor accounts.Actor) ([]Standing, error) {
	if err := actor.Need(accounts.Moderate); err != nil {
		return nil, err
	}
	return readStandings(ctx, ed.db, `ORDER BY subject`)
}

// EditStanding changes a party's standing, and deletes it if no term is left. Only an admin may set rates and quotas.
func (ed *Editor) EditStanding(ctx context.Context, actor accounts.Actor, edit StandingEdit) (Standing, error) {
	if err := edit.check(actor); err != nil {
		return Standing{}, err
	}
	party, err := ed.parties.Find(ctx, actor, edit.Party)
	if err != nil {
		return Standing{}, err
	}
	subject := abuse.Subject(party.Kind, party.ID)
	var after Standing
	apply := func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
		rules, err := ed.enforcer.RulesIn(ctx, tx.Tx)
		if err != nil {
			return err
		}
		before, exists := rules.standings[subject]
		if !exists && len(rules.standings) >= maxStandings {
			return problem.Invalid("", "too_many_standings", "there are %d standings, which is the limit", maxStandings)
		}
		after = Standing{
			Subject: subject,
			Name:    party.Name,
			Terms:   edit.applyTo(before.Terms),
			Reason:  edit.Reason,
			Who:     actor.Who,
			Time:    tx.Now.UTC().Truncate(time.Millisecond),
		}
		if after.hasQuota() && !before.hasQuota() {
			if err := initQuotaUse(ctx, ed.db, tx, party.ID); err != nil {
				return err
			}
		}
		if before.Exempt && !after.Exempt { // The exemption may have been shielding links from a feed.
			if err := feeds.ScheduleSweep(ctx, ed.db, tx); err != nil {
				return err
			}
		}
		entry.Action = "standing.edit"
		entry.Subject = "standing/" + subject
		entry.Before = before.Terms
		entry.After = after
		return ed.saveStanding(ctx, tx, after)
	}
	err = ed.enforcer.ChangeRules(ctx, actor.Who, apply)
	return after, err
}

func (ed *Editor) saveStanding(ctx context.Context, tx *changelog.Tx, s Standing) error {
	if s.Terms == (Terms{}) {
		_, err := tx.ExecContext(ctx, `DELETE FROM standings WHERE subject = ?`, s.Subject)
		return err
	}
	row := []any{s.Subject, string(plainjson.Encode(s))}
	return ed.db.Upsert(ctx, tx.Tx, "standings (subject, body)", [][]any{row}, "body = new.body")
}

func (e StandingEdit) check(actor accounts.Actor) error {
	setsQuota := e.MaxLinks.Given || e.MaxLinksPerDay.Given
	permission := accounts.Moderate
	if setsQuota || e.Rate.Given {
		permission = accounts.Administer
	}
	if err := actor.Need(permission); err != nil {
		return err
	}
	if err := abuse.CheckExactlyOne(e.Fields(), "creator, key, workspace and link"); err != nil {
		return err
	}
	if err := abuse.CheckReason(e.Reason); err != nil {
		return err
	}
	switch {
	case setsQuota && e.Workspace == "":
		return problem.Invalid("max_links", "standing_invalid", "only a workspace has a quota")
	case e.Link != "" && (e.Trusted.Given || e.Rate.Given):
		return problem.Invalid("link", "standing_invalid", "a link can be exempt, and no more")
	case min(int64(e.Rate.Value), e.MaxLinks.Value, e.MaxLinksPerDay.Value) < 0 || e.Rate.Value > maxRate:
		return problem.Invalid("", "standing_invalid", "a quota is 0 or more, and a rate from 0 to 100,000,000")
	}
	return nil
}

func (e StandingEdit) applyTo(t Terms) Terms {
	switch {
	case e.Trusted.Null:
		t.Trusted = nil
	case e.Trusted.Given:
		t.Trusted = &e.Trusted.Value
	}
	e.Exempt.ApplyTo(&t.Exempt)
	e.Rate.ApplyTo(&t.Rate)
	e.MaxLinks.ApplyTo(&t.MaxLinks)
	e.MaxLinksPerDay.ApplyTo(&t.MaxLinksPerDay)
	return t
}

// standingsOf yields the standings that apply to a write or a link, the narrowest first.
func (r *Rules) standingsOf(workspace, user, key, linkID int64) iter.Seq[Standing] {
	return func(yield func(Standing) bool) {
		if len(r.standings) == 0 {
			return
		}
		subjects := []string{
			abuse.Subject("link", linkID),
			abuse.Subject("key", key),
			abuse.Subject("creator", user),
			abuse.Subject("workspace", workspace),
		}
		for _, subject := range subjects {
			s, found := r.standings[subject]
			if found && !yield(s) {
				return
			}
		}
	}
}

// isTrusted reports whether an actor's links to a new host go without review.
func (r *Rules) isTrusted(actor accounts.Actor) bool {
	if actor.IsAnonymous() {
		return false
	}
	for s := range r.standingsOf(actor.Workspace, actor.User, actor.Key, 0) {
		if s.Trusted != nil {
			return *s.Trusted
		}
	}
	return !r.ReviewNewHosts
}

// IsExempt reports whether a standing keeps the detectors from stopping a link.
func (r *Rules) IsExempt(l link.Record) bool {
	for s := range r.standingsOf(l.Workspace, l.Creator, cmp.Or(l.APIKey, l.Creator), l.ID) {
		if s.Exempt {
			return true
		}
	}
	return false
}
