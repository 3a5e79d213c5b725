package console

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/abuse"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/policy"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/internal/patch"
)

// A standingRow is one row of the page of standings and quotas.
type standingRow struct {
	policy.Standing
	Kind   string
	Values url.Values
	// Links is the number of links of a workspace that has a quota.
	Links int64
}

// standingValues returns the form's values. A moderator's form has no rate and no quotas, so those values are left out.
func (r *request) standingValues(t policy.Terms) url.Values {
	values := valuesOf(map[string]any{
		"exempt":            t.Exempt,
		"rate":              t.Rate,
		"max_links":         t.MaxLinks,
		"max_links_per_day": t.MaxLinksPerDay,
	})
	if t.Trusted != nil {
		values.Set("trusted", strconv.FormatBool(*t.Trusted))
	}
	if !r.actor.Can(accounts.Administer) {
		return pick(values, "trusted", "exempt")
	}
	return values
}

func (r *request) standingsPage() error {
	all, err := r.PolicyEditor.Standings(r.ctx, r.actor)
	if err != nil {
		return err
	}
	use, err := r.PolicyEditor.QuotaUse(r.ctx, r.actor)
	if err != nil {
		return err
	}
	wanted := strings.ToLower(r.reader(r.query).text("q"))
	all = slices.DeleteFunc(all, func(s policy.Standing) bool {
		return !strings.Contains(strings.ToLower(s.Name+" "+displayURL(s.Name)+" "+s.Reason), wanted)
	})
	var rows []standingRow
	for _, s := range all[:min(len(all), pageSize)] {
		kind, _, _ := strings.Cut(s.Subject, "/")
		row := standingRow{Standing: s, Kind: kind, Values: r.standingValues(s.Terms), Links: use[s.Subject]}
		rows = append(rows, row)
	}
	return r.render("standings", struct {
		Standings []standingRow
		More      int
	}{Standings: rows, More: len(all) - len(rows)})
}

// addStanding saves only the terms that are filled in, because the party may have a standing already.
func (r *request) addStanding() error {
	typed := editedFields{}
	for name := range r.form {
		typed[name] = r.reader(r.form).text(name) != ""
	}
	return r.saveTerms(r.form.Get("kind"), r.reader(r.form).text("party"), typed)
}

func (r *request) editStanding() error {
	subject := r.query.Get("subject")
	edited, err := r.mergeForm(func() (url.Values, error) {
		terms, err := r.terms(subject)
		return r.standingValues(terms), err
	})
	if err != nil {
		return err
	}
	kind, id, _ := strings.Cut(subject, "/")
	return r.saveTerms(kind, id, edited)
}

func (r *request) terms(subject string) (policy.Terms, error) {
	all, err := r.PolicyEditor.Standings(r.ctx, r.actor)
	if err != nil {
		return policy.Terms{}, err
	}
	for _, standing := range all {
		if standing.Subject == subject {
			return standing.Terms, nil
		}
	}
	return policy.Terms{}, nil
}

func (r *request) saveTerms(kind, name string, edited editedFields) error {
	form := r.reader(r.form)
	party := map[string]abuse.Party{
		"workspace": {Workspace: name},
		"creator":   {Creator: name},
		"key":       {Key: name},
		"link":      {Link: name},
	}
	edit := policy.StandingEdit{
		Party:          party[kind],
		Exempt:         ifEdited(edited, "exempt", form.Has("exempt")),
		Rate:           ifEdited(edited, "rate", form.number("rate")),
		MaxLinks:       ifEdited(edited, "max_links", int64(form.number("max_links"))),
		MaxLinksPerDay: ifEdited(edited, "max_links_per_day", int64(form.number("max_links_per_day"))),
		Reason:         form.Get("reason"),
	}
	if edited["trusted"] {
		trusted := form.Get("trusted")
		edit.Trusted = patch.Field[bool]{Value: trusted == "true", Given: true, Null: trusted == ""}
	}
	if form.err != nil {
		return form.err
	}
	_, err := r.PolicyEditor.EditStanding(r.ctx, r.actor, edit)
	return r.finish("saved", err)
}
