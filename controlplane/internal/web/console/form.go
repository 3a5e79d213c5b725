package console

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"
)

// A form is one as a template draws it: with what was typed if it is the one that was
// posted, and else with its defaults.
type form struct {
	Action string
	// ID is one that no other form of the page has.
	ID             string
	Posted         bool
	params, values url.Values
	frame          *frame
	// ownsProblem is true if the visit's refusal is about this form.
	ownsProblem bool
}

// Form returns the form for one of the page's actions. The pairs say what it is about.
func (f *frame) Form(action string, pairs ...any) *form {
	r := f.req.http
	own := buildURL(r.URL.EscapedPath(), nil, append(pairs, "do", action)...)
	posted := r.Method == http.MethodPost && own == buildURL(r.URL.EscapedPath(), f.req.query)
	// The id stays the same when the page is drawn again with other forms.
	id := fmt.Sprintf("%s-%x", action, uint32(xxhash.Sum64String(own)))
	if f.formIDs[id]++; f.formIDs[id] > 1 {
		id = fmt.Sprint(id, "-", f.formIDs[id])
	}
	return &form{Action: own, ID: id, Posted: posted, params: withPairs(nil, pairs), frame: f, ownsProblem: posted}
}

// Search returns the form whose fields are the page's query.
func (f *frame) Search() *form {
	s := &form{Action: f.req.http.URL.EscapedPath(), ID: "search", frame: f}
	if s.ownsProblem = f.req.http.Method != http.MethodPost; s.ownsProblem {
		s.values = f.req.query
	}
	return s
}

// WithDefaults gives the form its defaults.
func (f *form) WithDefaults(defaults url.Values) *form {
	f.values = defaults
	return f
}

// All returns the values of a field.
func (f *form) All(name string) []string { return f.shown()[name] }

func (f *form) shown() url.Values {
	if f.Posted {
		return f.frame.req.form
	}
	return f.values
}

// IsEdit reports whether the form has defaults, which it then carries along.
func (f *form) IsEdit() bool { return f.values != nil }

// Before returns the defaults that the form was first shown with, encoded.
func (f *form) Before() string {
	if f.Posted {
		return f.Get(beforeField)
	}
	return f.values.Encode()
}

// Unsaved reports whether the form has come back with changes that are not stored.
func (f *form) Unsaved() bool {
	if !f.Posted {
		return false
	}
	typed := f.frame.req.form
	shown := f.frame.req.shownValues()
	return slices.ContainsFunc(namesIn(typed, shown), func(name string) bool {
		return !controlField.MatchString(name) && !sameValues(typed[name], shown[name])
	})
}

// controlField matches the fields that only steer a form.
var controlField = regexp.MustCompile(`^(before|nonce|step|ip|try\..*|checked\..*|.*\.(add|has))$`)

// Outcome returns what posting this form has left for the page to show, or nil.
func (f *form) Outcome() any {
	if f.Posted {
		return f.frame.req.outcome
	}
	return nil
}

// Get returns the first of them.
func (f *form) Get(name string) string { return cmp.Or(f.All(name)...) }

// fieldByProblemCode is for the problems that name none.
var fieldByProblemCode = map[string]string{
	"code_taken":       "code",
	"code_reserved":    "code",
	"user_exists":      "email",
	"domain_exists":    "domain",
	"workspace_exists": "name",
	"sign_in_failed":   "password",
}

func (f *form) hasProblemAt(name string) bool {
	p := f.frame.req.problem
	return f.ownsProblem && p != nil && cmp.Or(p.Field, fieldByProblemCode[p.Code]) == name
}

// HasProblem reports whether the form has come back with a problem.
func (f *form) HasProblem() bool { return f.Posted && f.frame.req.problem != nil }

// HasContent reports whether any of the fields has a value or a problem, and so must not be folded away.
func (f *form) HasContent(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return f.Get(name) != "" || f.hasProblemAt(name) })
}

// Error returns the problem with a field, to show beside it.
func (f *form) Error(name string) string {
	if f.hasProblemAt(name) {
		return f.frame.TakeProblem()
	}
	return ""
}

// TakeProblem returns the form's problem if no field has shown it.
func (f *form) TakeProblem() string { return f.frame.TakeProblem() }

// Has reports whether the form is about something of this name.
func (f *form) Has(name string) bool { return f.params.Has(name) }

// A field is one of a form, for the templates of parts/fields.html.
type field struct {
	ID, Name, Label, Value string
	Values                 []string
	Error                  string
	// Options has what else the template takes, such as "type", "hint" and "choices".
	Options map[string]any
}

// Field returns one. The pairs are its [field.With], where "value" is its default.
func (f *form) Field(name, label string, pairs ...any) field {
	one := field{
		ID:      f.ID + "-" + name,
		Name:    name,
		Label:   label,
		Values:  f.All(name),
		Error:   f.Error(name),
		Options: map[string]any{},
	}
	for pair := range slices.Chunk(pairs, 2) {
		one.Options[fmt.Sprint(pair[0])] = pair[1]
	}
	if value, given := one.Options["value"]; given && !f.Posted && one.Values == nil {
		one.Values = []string{fmt.Sprint(value)}
	}
	one.Value = cmp.Or(one.Values...)
	if f.frame.HasProblem() { // the problem gets the focus
		delete(one.Options, "focus")
	}
	return one
}

// Has reports whether a choice is made.
func (f field) Has(value string) bool { return slices.Contains(f.Values, value) }

// Repeated returns a field for each of the values, and an empty one for another.
func (f field) Repeated() []field {
	var all []field
	for i, value := range append(nonEmpty(f.Values), "") {
		one := f
		one.Value = value
		if i > 0 {
			one.ID = fmt.Sprint(f.ID, "-", i)
			one.Error = ""
		}
		all = append(all, one)
	}
	return all
}

// A choice is one of a select's, or of a row of check boxes.
type choice struct{ Value, Label string }

// choices returns values with their names. Each argument is one or a list.
func (l *language) choices(kind string, values ...any) (all []choice) {
	for _, value := range values {
		list, isList := value.([]string)
		if !isList {
			list = []string{fmt.Sprint(value)}
		}
		for _, one := range list {
			all = append(all, choice{one, l.name(kind, one)})
		}
	}
	return all
}

// WorkspaceChoices returns those that the user can see, after a choice of none.
func (f *frame) WorkspaceChoices(none string) []choice {
	all := []choice{{"", none}}
	for _, w := range f.Workspaces {
		all = append(all, choice{strconv.FormatInt(w.ID, 10), w.Name})
	}
	return all
}

// A confirmation asks before a form is posted, for parts/confirm.html.
type confirmation struct {
	*form
	Button, Question, Advice string
	// AsksReason is true if it asks for one, and Calm if nothing is stopped or lost.
	AsksReason, Harmless bool
}

// Confirm returns a confirmation of the form. The marks are "reason" and "harmless".
func (f *form) Confirm(button, question, advice string, marks ...string) confirmation {
	return confirmation{f, button, question, advice, slices.Contains(marks, "reason"), slices.Contains(marks, "harmless")}
}
