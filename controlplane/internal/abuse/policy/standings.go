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

const maxStandings = 20_000

// A Standing is how the policy treats one workspace, creator, key or link.
type Standing struct {
	Subject string `json:"subject" example:"workspace/1"`
	Name    string `json:"name"`
	Terms
	Reason string    `json:"reason"`
	Who    audit.Who `json:"actor"`
	Time   time.Time `json:"time"`
}

// Terms are what a standing says. Zero leaves each to the policy.
type Terms struct {
	Trusted        *bool `json:"trusted,omitempty" doc:"Whether links to a new host go without review."`
	Exempt         bool  `json:"exempt,omitempty" doc:"Nothing automatic stops its links, and their traffic is not judged."`
	Rate           int   `json:"rate,omitempty" doc:"In place of the policy's rates."`
	MaxLinks       int64 `json:"max_links,omitempty"`
	MaxLinksPerDay int64 `json:"max_links_per_day,omitempty"`
}

// A StandingEdit changes the terms that it gives. Null leaves one to the policy again.
type StandingEdit struct {
	abuse.Party
	Trusted        patch.Field[bool]  `json:"trusted" required:"false"`
	Exempt         patch.Field[bool]  `json:"exempt" required:"false"`
	Rate           patch.Field[int]   `json:"rate" required:"false" doc:"Links that each key or user may make or edit in a minute."`
	MaxLinks       patch.Field[int64] `json:"max_links" required:"false" doc:"A workspace's quota."`
	MaxLinksPerDay patch.Field[int64] `json:"max_links_per_day" required:"false" doc:"A workspace's quota for a day in UTC."`
	Reason         string             `json:"reason,omitempty"`
}

func readStandings(ctx context.Context, q sqlscan.Querier, rest string, args ...any) ([]Standing, error) {
	return abuse.SelectJSON[Standing](ctx, q, `SELECT body FROM standings `+rest, args...)
}

// Standings returns all that there are.
func (d *Editor) Standings(ctx context.Context, actor accounts.Actor) ([]Standing, error) {
	if err := actor.Need(accounts.Moderate); err != nil {
		return nil, err
	}
	return readStandings(ctx, d.db, `ORDER BY subject`)
}

// EditStanding needs an admin for rates and quotas.
func (d *Editor) EditStanding(ctx context.Context, actor accounts.Actor, e StandingEdit) (s Standing, _ error) {
	if err := e.check(actor); err != nil {
		return Standing{}, err
	}
	p, err := d.parties.Find(ctx, actor, e.Party)
	if err != nil {
		return Standing{}, err
	}
	err = d.enforcer.ChangeRules(
		ctx,
		actor.Who,
		func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
			s = Standing{
				Subject: abuse.Subject(p.Kind, p.ID),
				Name:    p.Name,
				Reason:  e.Reason,
				Who:     actor.Who,
				Time:    tx.Now.UTC().Truncate(time.Millisecond),
			}
			r, err := d.enforcer.RulesIn(ctx, tx.Tx)
			if err != nil {
				return err
			}
			before, known := r.standings[s.Subject]
			s.Terms = e.applyTo(before.Terms)
			if !known && len(r.standings) >= maxStandings {
				return problem.Invalid(
					"",
					"too_many_standings",
					"there are %d standings, which is the limit",
					maxStandings,
				)
			}
			if s.hasQuota() && !before.hasQuota() {
				if err := d.enforcer.startQuota(ctx, tx, p.ID); err != nil {
					return err
				}
			}
			if before.Exempt && !s.Exempt {
				if err := feeds.ScheduleSweep(ctx, d.db, tx); err != nil {
					return err
				}
			}
			entry.Action = "standing.edit"
			entry.Subject = "standing/" + s.Subject
			entry.Before = before.Terms
			entry.After = s
			if s.Terms == (Terms{}) {
				_, err = tx.ExecContext(ctx, `DELETE FROM standings WHERE subject = ?`, s.Subject)
				return err
			}
			return d.db.Upsert(
				ctx,
				tx.Tx,
				"standings (subject, body)",
				[][]any{{s.Subject, string(plainjson.Encode(s))}},
				"body = new.body",
			)
		},
	)
	return s, err
}

func (e StandingEdit) check(actor accounts.Actor) error {
	need := accounts.Moderate
	quota := e.MaxLinks.Given || e.MaxLinksPerDay.Given
	if quota || e.Rate.Given {
		need = accounts.Administer
	}
	switch err := cmp.Or(actor.Need(need), abuse.CheckExactlyOne(e.Fields(), "creator, key, workspace and link"), abuse.CheckReason(e.Reason)); {
	case err != nil:
		return err
	case quota && e.Workspace == "":
		return problem.Invalid("max_links", "standing_invalid", "only a workspace has a quota")
	case e.Link != "" && (e.Trusted.Given || e.Rate.Given):
		return problem.Invalid("link", "standing_invalid", "a link can be exempt, and no more")
	case min(int64(e.Rate.Value), e.MaxLinks.Value, e.MaxLinksPerDay.Value) < 0 || e.Rate.Value > 1e8:
		return problem.Invalid("", "standing_invalid", "a quota is 0 or more, and a rate from 0 to 100,000,000")
	}
	return nil
}

func (e StandingEdit) applyTo(t Terms) Terms {
	if e.Trusted.Null {
		t.Trusted = nil
	} else if e.Trusted.Given {
		t.Trusted = &e.Trusted.Value
	}
	e.Exempt.ApplyTo(&t.Exempt)
	e.Rate.ApplyTo(&t.Rate)
	e.MaxLinks.ApplyTo(&t.MaxLinks)
	e.MaxLinksPerDay.ApplyTo(&t.MaxLinksPerDay)
	return t
}

// standingsOf yields those that there are, the narrowest first.
func (r *Rules) standingsOf(workspace, user, key, linkID int64) iter.Seq[Standing] {
	return func(yield func(Standing) bool) {
		if len(r.standings) == 0 {
			return
		}
		for _, subject := range []string{abuse.Subject("link", linkID), abuse.Subject("key", key), abuse.Subject("creator", user), abuse.Subject("workspace", workspace)} {
			if s, found := r.standings[subject]; found && !yield(s) {
				return
			}
		}
	}
}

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

func (r *Rules) IsExempt(l link.Record) bool {
	for s := range r.standingsOf(l.Workspace, l.Creator, cmp.Or(l.APIKey, l.Creator), l.ID) {
		if s.Exempt {
			return true
		}
	}
	return false
}
