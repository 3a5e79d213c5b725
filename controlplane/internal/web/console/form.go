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

// A form is what a template needs to render one HTML form. The form that was just posted shows what the user typed, and
// every other form shows its defaults.
type form struct {
	Action string
	// ID is unique within the page.
	ID             string
	Posted         bool
	params, values url.Values
	frame          *frame
	// ownsProblem is true if the request's problem is about this form.
	ownsProblem bool
}

// Form returns the form for one of the page's actions. The pairs become query parameters that identify what the form
// acts on.
func (f *frame) Form(action string, pairs ...any) *form {
	path := f.req.http.URL.EscapedPath()
	actionURL := buildURL(path, nil, append(pairs, "do", action)...)
	posted := f.req.http.Method == http.MethodPost && actionURL == buildURL(path, f.req.query)
	// The id is a hash of the URL, so it stays the same when the page is rendered again with other forms.
	id := fmt.Sprintf("%s-%x", action, uint32(xxhash.Sum64String(actionURL)))
	f.formIDs[id]++
	if f.formIDs[id] > 1 {
		id = fmt.Sprint(id, "-", f.formIDs[id])
	}
	return &form{
		Action:      actionURL,
		ID:          id,
		Posted:      posted,
		params:      withPairs(nil, pairs),
		frame:       f,
		ownsProblem: posted,
	}
}

// Search returns the form whose fields are the page's query.
func (f *frame) Search() *form {
	search := &form{Action: f.req.http.URL.EscapedPath(), ID: "search", frame: f}
	if f.req.http.Method != http.MethodPost {
		search.ownsProblem = true
		search.values = f.req.query
	}
	return search
}

// WithDefaults sets the values that the form shows until it is posted.
func (f *form) WithDefaults(defaults url.Values) *form {
	f.values = defaults
	return f
}

// All returns the values of a field.
func (f *form) All(name string) []string { return f.shown()[name] }

// shown returns the values to render: the typed ones if the form was posted, and otherwise the defaults.
func (f *form) shown() url.Values {
	if f.Posted {
		return f.frame.req.form
	}
	return f.values
}

// IsEdit reports whether the form has defaults. Such a form posts them in its "before" field, for the three-way merge.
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

// controlField matches the fields that only control a form and are never stored.
var controlField = regexp.MustCompile(`^(before|nonce|step|ip|try\..*|checked\..*|.*\.(add|has))$`)

// Outcome returns what posting this form has left for the page to show, or nil.
func (f *form) Outcome() any {
	if f.Posted {
		return f.frame.req.outcome
	}
	return nil
}

// Get returns the first value of a field that is not empty.
func (f *form) Get(name string) string { return cmp.Or(f.All(name)...) }

// fieldByProblemCode says beside which field to show a problem that does not name a field itself.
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

// HasContent reports whether any of the fields has a value or a problem, in which case their section must not be
// collapsed.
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

// Has reports whether the form's action URL has a parameter of this name.
func (f *form) Has(name string) bool { return f.params.Has(name) }

// A field is one input of a form, as the templates in parts/fields.html render it.
type field struct {
	ID, Name, Label, Value string
	Values                 []string
	Error                  string
	// Options has the template's other arguments, such as "type", "hint" and "choices".
	Options map[string]any
}

// Field returns a field of the form. The pairs become its [field.Options], where "value" is the field's default.
func (f *form) Field(name, label string, pairs ...any) field {
	result := field{
		ID:      f.ID + "-" + name,
		Name:    name,
		Label:   label,
		Values:  f.All(name),
		Error:   f.Error(name),
		Options: map[string]any{},
	}
	for pair := range slices.Chunk(pairs, 2) {
		result.Options[fmt.Sprint(pair[0])] = pair[1]
	}
	value, given := result.Options["value"]
	if given && !f.Posted && result.Values == nil {
		result.Values = []string{fmt.Sprint(value)}
	}
	result.Value = cmp.Or(result.Values...)
	// The field with the problem gets the focus instead.
	if f.frame.HasProblem() {
		delete(result.Options, "focus")
	}
	return result
}

// Has reports whether the value is selected.
func (f field) Has(value string) bool { return slices.Contains(f.Values, value) }

// Repeated returns a field for each value, followed by an empty field for one more value.
func (f field) Repeated() []field {
	var all []field
	for i, value := range append(nonEmpty(f.Values), "") {
		result := f
		result.Value = value
		if i > 0 {
			result.ID = fmt.Sprint(f.ID, "-", i)
			result.Error = ""
		}
		all = append(all, result)
	}
	return all
}

// A choice is an option of a select element, or one of a group of check boxes.
type choice struct{ Value, Label string }

// choices pairs values with their translated names. Each argument is a single value or a list of strings.
func (l *language) choices(kind string, values ...any) (all []choice) {
	for _, value := range values {
		list, isList := value.([]string)
		if !isList {
			list = []string{fmt.Sprint(value)}
		}
		for _, item := range list {
			all = append(all, choice{Value: item, Label: l.name(kind, item)})
		}
	}
	return all
}

// WorkspaceChoices returns an empty choice labelled none, followed by the workspaces that the user can see.
func (f *frame) WorkspaceChoices(none string) []choice {
	all := []choice{{Value: "", Label: none}}
	for _, w := range f.Workspaces {
		all = append(all, choice{Value: strconv.FormatInt(w.ID, 10), Label: w.Name})
	}
	return all
}

// A confirmation is a dialog that asks before a form is posted. parts/confirm.html renders it.
type confirmation struct {
	*form
	Button, Question, Advice string
	// AsksReason is true if the dialog has a field for a reason. Harmless is true if the action stops and deletes
	// nothing.
	AsksReason, Harmless bool
}

// Confirm returns a confirmation dialog for the form. The options are "reason" and "harmless".
func (f *form) Confirm(button, question, advice string, options ...string) confirmation {
	return confirmation{
		form:       f,
		Button:     button,
		Question:   question,
		Advice:     advice,
		AsksReason: slices.Contains(options, "reason"),
		Harmless:   slices.Contains(options, "harmless"),
	}
}
