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

// In the link editor, the fields "rules" and "split" list the names of their rows in order. The name of each field of a
// row begins with the row's name and a dot. The field "ROW.has" lists the conditions that a rule shows.

// A condition describes the input for one kind of condition of a rule.
type condition struct {
	Name string
	// Choices is empty for a condition that is typed as text. Example is then the input's placeholder.
	Choices       []choice
	Type, Example string
}

func (r *request) conditions() []condition {
	devices, systems, browsers, apps := visitor.KnownUserAgentValues()
	return []condition{
		{Name: "device", Choices: r.choices("value", devices)},
		{Name: "os", Choices: r.systemChoices(systems)},
		{Name: "browser", Choices: r.choices("value", browsers)},
		{Name: "app", Choices: r.choices("value", "any", "none", apps)},
		{Name: "country", Example: "CN, US"},
		{Name: "region", Example: "Guangdong"},
		{Name: "language", Example: "zh, de"},
		{Name: "query", Example: "channel=sms&vip=*"},
		{Name: "from", Type: "datetime-local"},
		{Name: "until", Type: "datetime-local"},
		{Name: "days", Choices: r.choices("day", "mon", "tue", "wed", "thu", "fri", "sat", "sun")},
		{Name: "hours", Example: "09:00-18:00"},
		{Name: "time_zone", Example: r.workspace.TimeZone},
	}
}

// systemChoices lists the operating systems. iOS and Android come first because most rules are for them, and iOS is
// labelled by its devices.
func (r *request) systemChoices(systems []string) []choice {
	others := slices.DeleteFunc(systems, func(name string) bool { return name == "iOS" || name == "Android" })
	first := []choice{{Value: "iOS", Label: r.t("iPhone and iPad")}, {Value: "Android", Label: "Android"}}
	return append(first, r.choices("value", others)...)
}

// addRuleValues adds the rows of a link's rules and split to the editor's values.
func (r *request) addRuleValues(values url.Values, rules []link.Rule, split []link.Variant) {
	for _, rule := range rules {
		row := addRow(values, "rules")
		for name, texts := range r.conditionValues(rule) {
			if len(texts) > 0 {
				values[row+"."+name] = slices.Clone(texts)
				values.Add(row+".has", name)
			}
		}
		// The values are sorted into the order in which a browser posts them.
		for _, c := range r.conditions() {
			position := func(value string) int {
				return slices.IndexFunc(c.Choices, func(option choice) bool { return option.Value == value })
			}
			slices.SortFunc(values[row+"."+c.Name], func(a, b string) int { return position(a) - position(b) })
		}
		values.Set(row+".url", rule.URL)
		if rule.FallbackURL != "" {
			values.Set(row+".fallback_url", rule.FallbackURL)
		}
	}
	for _, variant := range split {
		row := addRow(values, "split")
		values.Set(row+".url", variant.URL)
		values.Set(row+".weight", strconv.Itoa(variant.Weight))
	}
}

// conditionValues returns the form's values for a rule's conditions, by the name of the condition.
func (r *request) conditionValues(rule link.Rule) url.Values {
	query := url.Values{}
	for name, choices := range rule.Query {
		query[name] = choices
	}
	return valuesOf(map[string]any{
		"device":    []string(rule.Device),
		"os":        []string(rule.OS),
		"browser":   []string(rule.Browser),
		"app":       []string(rule.App),
		"days":      []string(rule.Days),
		"country":   listValue(rule.Country),
		"region":    listValue(rule.Region),
		"language":  listValue(rule.Language),
		"query":     strings.ReplaceAll(query.Encode(), "%2A", "*"),
		"from":      r.timeValue(rule.From),
		"until":     r.timeValue(rule.Until),
		"hours":     rule.Hours,
		"time_zone": rule.TimeZone,
	})
}

// addRow appends a row with an unused name to a list, and returns the name.
func addRow(values url.Values, list string) (row string) {
	for n := len(values[list]); row == "" || slices.Contains(values[list], row); n++ {
		row = list + strconv.Itoa(n)
	}
	values.Add(list, row)
	return row
}

func (r *formReader) rules() (rules []link.Rule) {
	for _, row := range r.Values["rules"] {
		prefix := row + "."
		rule := link.Rule{
			Device:      r.Values[prefix+"device"],
			OS:          r.Values[prefix+"os"],
			Browser:     r.Values[prefix+"browser"],
			App:         r.Values[prefix+"app"],
			Days:        r.Values[prefix+"days"],
			Country:     r.list(prefix + "country"),
			Region:      r.list(prefix + "region"),
			Language:    r.list(prefix + "language"),
			Query:       r.parameters(prefix + "query"),
			From:        r.time(prefix + "from"),
			Until:       r.time(prefix + "until"),
			Hours:       r.text(prefix + "hours"),
			TimeZone:    r.text(prefix + "time_zone"),
			URL:         r.Get(prefix + "url"),
			FallbackURL: r.text(prefix + "fallback_url"),
		}
		// An empty condition is refused, because dropping it would make the rule match more visitors than the user
		// intends.
		for _, name := range r.Values[prefix+"has"] {
			if r.text(prefix+name) == "" && name != "time_zone" {
				r.fail(problem.Invalid(prefix+name, "condition_empty", "the condition has no value"))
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

// applyRowButton changes the editor's rows as a button asks. A button's value is like "add rules", "raise rules rules2"
// or "drop rules0.has os".
func applyRowButton(form url.Values, button string) {
	words := append(strings.Fields(button), "", "", "")
	verb := words[0]
	list := words[1]
	item := words[2]
	index := slices.Index(form[list], item)
	switch {
	case verb == "add" && list == "rules":
		form.Add(addRow(form, list)+".has", "os")
	case verb == "add" && list == "split":
		// A split replaces the link's own destination, which becomes the first row.
		if len(form[list]) == 0 {
			form.Set(addRow(form, list)+".url", form.Get("url"))
		}
		addRow(form, list)
	case verb == "condition" && form.Get(list+".add") != "":
		form.Add(list+".has", form.Get(list+".add"))
	case verb == "drop" && list == "split" && index >= 0 && len(form[list]) <= 2:
		// When only one destination of a split is left, it becomes the link's own destination again.
		form.Set("url", form.Get(form[list][len(form[list])-1-index]+".url"))
		form.Del(list)
	case verb == "drop" && index >= 0:
		form[list] = slices.Delete(form[list], index, index+1)
	case verb == "raise" && index > 0:
		form[list][index] = form[list][index-1]
		form[list][index-1] = item
	}
}

var rowField = regexp.MustCompile(`^(rules|split)\[(\d+)\](.*)$`)

// locateProblem maps the field of a problem, such as "rules[1].url", to the name of the editor's input, so that the
// problem is shown beside that input.
func (r *request) locateProblem(err error) error {
	p, ok := errors.AsType[*problem.Problem](err)
	if !ok {
		return err
	}
	split := r.form["split"]
	if p.Field == "url" && len(split) > 0 {
		located := *p
		located.Field = split[0] + ".url"
		return &located
	}
	if strings.HasPrefix(p.Field, "preview.") {
		located := *p
		located.Detail = strings.TrimPrefix(p.Detail, p.Field+": ")
		return &located
	}
	match := rowField.FindStringSubmatch(p.Field)
	if match == nil {
		return err
	}
	rows := r.form[match[1]]
	index, _ := strconv.Atoi(match[2]) // The pattern matches only digits.
	located := *p
	if index < len(rows) {
		located.Field = rows[index] + match[3]
		located.Detail = strings.TrimPrefix(p.Detail, p.Field+": ")
	}
	return &located
}
