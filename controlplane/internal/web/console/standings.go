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

// A standing is one row of the page.
type standing struct {
	policy.Standing
	Kind   string
	Values url.Values
	// Links is how many a workspace with a quota has.
	Links int64
}

// standingValues leaves out the rate and the quotas for a moderator, whose form lacks them.
func (v *visit) standingValues(t policy.Terms) url.Values {
	values := valuesOf(map[string]any{
		"exempt": t.Exempt, "rate": t.Rate, "max_links": t.MaxLinks, "max_links_per_day": t.MaxLinksPerDay,
	})
	if t.Trusted != nil {
		values.Set("trusted", strconv.FormatBool(*t.Trusted))
	}
	if !v.actor.Can(accounts.Administer) {
		return only(values, "trusted", "exempt")
	}
	return values
}

func (v *visit) standingsPage() error {
	all, err := v.PolicyEditor.Standings(v.ctx, v.actor)
	if err != nil {
		return err
	}
	use, err := v.PolicyEditor.QuotaUse(v.ctx, v.actor)
	if err != nil {
		return err
	}
	wanted := strings.ToLower(v.read(v.query).text("q"))
	all = slices.DeleteFunc(all, func(s policy.Standing) bool {
		return !strings.Contains(strings.ToLower(s.Name+" "+bare(s.Name)+" "+s.Reason), wanted)
	})
	var rows []standing
	for _, s := range all[:min(len(all), pageSize)] {
		kind, _, _ := strings.Cut(s.Subject, "/")
		rows = append(rows, standing{s, kind, v.standingValues(s.Terms), use[s.Subject]})
	}
	return v.render("standings", struct {
		Standings []standing
		More      int
	}{rows, len(all) - len(rows)})
}

// addStanding leaves alone the terms that are left empty, in case the party has a standing already.
func (v *visit) addStanding() error {
	typed := edits{}
	for name := range v.form {
		typed[name] = v.read(v.form).text(name) != ""
	}
	return v.saveTerms(v.form.Get("kind"), v.read(v.form).text("party"), typed)
}

func (v *visit) editStanding() error {
	subject := v.query.Get("subject")
	edited, err := v.mergeForm(func() (url.Values, error) {
		terms, err := v.terms(subject)
		return v.standingValues(terms), err
	})
	if err != nil {
		return err
	}
	kind, id, _ := strings.Cut(subject, "/")
	return v.saveTerms(kind, id, edited)
}

func (v *visit) terms(subject string) (policy.Terms, error) {
	all, err := v.PolicyEditor.Standings(v.ctx, v.actor)
	if at := slices.IndexFunc(all, func(s policy.Standing) bool { return s.Subject == subject }); at >= 0 {
		return all[at].Terms, nil
	}
	return policy.Terms{}, err
}

func (v *visit) saveTerms(kind, name string, edited edits) error {
	form := v.read(v.form)
	party := map[string]abuse.Party{
		"workspace": {Workspace: name}, "creator": {Creator: name}, "key": {Key: name}, "link": {Link: name},
	}
	edit := policy.StandingEdit{
		Party:          party[kind],
		Exempt:         ifEdited(edited, "exempt", form.Has("exempt")),
		Rate:           ifEdited(edited, "rate", form.number("rate")),
		MaxLinks:       ifEdited(edited, "max_links", int64(form.number("max_links"))),
		MaxLinksPerDay: ifEdited(edited, "max_links_per_day", int64(form.number("max_links_per_day"))),
		Reason:         form.Get("reason"),
	}
	if trusted := form.Get("trusted"); edited["trusted"] {
		edit.Trusted = patch.Field[bool]{Value: trusted == "true", Given: true, Null: trusted == ""}
	}
	if form.err != nil {
		return form.err
	}
	_, err := v.PolicyEditor.EditStanding(v.ctx, v.actor, edit)
	return v.done("saved", err)
}
