package console

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/visitor"
)

// In a form, "rules" and "split" list the names of their rows in order. A row's fields
// begin with its name and a dot, and "NAME.has" lists the conditions that a rule shows.

// A condition is one that a rule can have.
type condition struct {
	Name string
	// Choices is empty for one that is typed, like Example.
	Choices       []choice
	Type, Example string
}

func (r *request) conditions() []condition {
	devices, systems, browsers, apps := visitor.KnownUserAgentValues()
	return []condition{
		{Name: "device", Choices: r.choices("value", devices)},
		{Name: "os", Choices: r.systemChoices(systems)},
		{
			Name:    "browser",
			Choices: r.choices("value", browsers),
		},
		{Name: "app", Choices: r.choices("value", "any", "none", apps)},
		{
			Name:    "country",
			Example: "CN, US",
		},
		{Name: "region", Example: "Guangdong"},
		{Name: "language", Example: "zh, de"},
		{
			Name:    "query",
			Example: "channel=sms&vip=*",
		},
		{Name: "from", Type: "datetime-local"},
		{Name: "until", Type: "datetime-local"},
		{Name: "days", Choices: r.choices("day", "mon", "tue", "wed", "thu", "fri", "sat", "sun")},
		{Name: "hours", Example: "09:00-18:00"},
		{Name: "time_zone", Example: r.workspace.TimeZone},
	}
}

// systemChoices puts the two systems first that most rules are for, and names the iPhone.
func (r *request) systemChoices(systems []string) []choice {
	others := slices.DeleteFunc(systems, func(name string) bool { return name == "iOS" || name == "Android" })
	return append([]choice{{"iOS", r.t("iPhone and iPad")}, {"Android", "Android"}}, r.choices("value", others)...)
}

func (r *request) addRuleValues(values url.Values, rules []link.Rule, split []link.Variant) {
	for _, rule := range rules {
		query := url.Values{}
		for name, choices := range rule.Query {
			query[name] = choices
		}
		row := addRow(values, "rules")
		for name, texts := range valuesOf(map[string]any{
			"device": []string(rule.Device), "os": []string(rule.OS), "browser": []string(rule.Browser), "app": []string(rule.App), "days": []string(rule.Days),
			"country": listValue(rule.Country), "region": listValue(rule.Region), "language": listValue(rule.Language),
			"query": strings.ReplaceAll(query.Encode(), "%2A", "*"), "from": r.timeValue(rule.From), "until": r.timeValue(rule.Until),
			"hours": rule.Hours, "time_zone": rule.TimeZone,
		}) {
			if len(texts) > 0 {
				values[row+"."+name] = slices.Clone(texts)
				values.Add(row+".has", name)
			}
		}
		for _, c := range r.conditions() { // in the order in which a browser sends them back
			place := func(value string) int {
				return slices.IndexFunc(c.Choices, func(one choice) bool { return one.Value == value })
			}
			slices.SortFunc(values[row+"."+c.Name], func(a, b string) int { return place(a) - place(b) })
		}
		values.Set(row+".url", rule.URL)
	}
	for _, variant := range split {
		row := addRow(values, "split")
		values.Set(row+".url", variant.URL)
		values.Set(row+".weight", strconv.Itoa(variant.Weight))
	}
}

func addRow(values url.Values, list string) (row string) {
	for n := len(values[list]); row == "" || slices.Contains(values[list], row); n++ {
		row = list + strconv.Itoa(n)
	}
	values.Add(list, row)
	return row
}

func (r *formReader) rules() (rules []link.Rule) {
	for _, row := range r.Values["rules"] {
		at := row + "."
		rule := link.Rule{
			Device:   r.Values[at+"device"],
			OS:       r.Values[at+"os"],
			Browser:  r.Values[at+"browser"],
			App:      r.Values[at+"app"],
			Days:     r.Values[at+"days"],
			Country:  r.list(at + "country"),
			Region:   r.list(at + "region"),
			Language: r.list(at + "language"),
			Query:    r.parameters(at + "query"),
			From:     r.time(at + "from"),
			Until:    r.time(at + "until"),
			Hours:    r.text(at + "hours"),
			TimeZone: r.text(at + "time_zone"),
			URL:      r.Get(at + "url"),
		}
		for _, name := range r.Values[at+"has"] { // left out, it would let everybody through
			if r.text(at+name) == "" && name != "time_zone" {
				r.fail(problem.Invalid(at+name, "condition_empty", "the condition has no value"))
			}
		}
		rules = append(rules, rule)
	}
	return rules
}

func (r *formReader) parameters(name string) map[string]link.Choices {
	query, err := url.ParseQuery(strings.TrimPrefix(r.text(name), "?"))
	if err != nil {
		r.fail(problem.Invalid(name, "rule_invalid", "write the parameters like a=1&b=*"))
	}
	parameters := map[string]link.Choices{}
	for name, values := range query {
		parameters[name] = values
	}
	return parameters
}

// applyRowButton carries out a button such as "add rules", "raise rules rules2" or "drop rules0.has os".
func applyRowButton(form url.Values, button string) {
	words := append(strings.Fields(button), "", "", "")
	verb := words[0]
	list := words[1]
	item := words[2]
	at := slices.Index(form[list], item)
	switch {
	case verb == "add" && list == "rules":
		form.Add(addRow(form, list)+".has", "os")
	case verb == "add" && list == "split":
		if len(form[list]) == 0 { // a split takes the place of the link's own destination
			form.Set(addRow(form, list)+".url", form.Get("url"))
		}
		addRow(form, list)
	case verb == "condition" && form.Get(list+".add") != "":
		form.Add(list+".has", form.Get(list+".add"))
	case verb == "drop" && list == "split" && at >= 0 && len(form[list]) <= 2:
		// The last destination of a split is the link's own again.
		form.Set("url", form.Get(form[list][len(form[list])-1-at]+".url"))
		form.Del(list)
	case verb == "drop" && at >= 0:
		form[list] = slices.Delete(form[list], at, at+1)
	case verb == "raise" && at > 0:
		form[list][at-1], form[list][at] = item, form[list][at-1]
	}
}

var rowField = regexp.MustCompile(`^(rules|split)\[(\d+)\](.*)$`)

// locateProblem gives a problem about a row of the rules or the split the name of that row's field.
func (r *request) locateProblem(err error) error {
	p, ok := errors.AsType[*problem.Problem](err)
	if !ok {
		return err
	}
	if rows := r.form["split"]; p.Field == "url" && len(rows) > 0 {
		located := *p
		located.Field = rows[0] + ".url"
		return &located
	}
	m := rowField.FindStringSubmatch(p.Field)
	if m == nil {
		return err
	}
	located := *p
	if i, _ := strconv.Atoi(m[2]); i < len(r.form[m[1]]) {
		located.Field = r.form[m[1]][i] + m[3]
		located.Detail = strings.TrimPrefix(p.Detail, p.Field+": ")
	}
	return &located
}
