package console

import (
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/controlplane/internal/links/checks"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/patch"
)

// An editor is the form of a link, new or not.
type editor struct {
	Link   links.Link
	Values url.Values
	// Domains has the default first.
	Domains    []choice
	Conditions []condition
	Personas   []choice
	// Unlocated names the conditions of place that no visitor can meet.
	Unlocated map[string]bool
}

// An editorForm is an editor with its form, for parts/editor.html.
type editorForm struct {
	Editor editor
	Form   *form
	Focus  bool
}

// In returns the editor in a form.
func (e editor) In(f *form, focus bool) editorForm { return editorForm{e, f, focus} }

// A editorOutcome is what a button of the editor has found out.
type editorOutcome struct {
	Check       *checks.Check
	Explanation *links.Explanation
}

func (r *request) editor(l links.Link) (editor, error) {
	e := editor{Link: l, Values: r.linkValues(l), Conditions: r.conditions(), Personas: r.personaChoices()}
	knowsCountry, knowsRegion := r.Links.KnownPlaces(l.Domain)
	e.Unlocated = map[string]bool{"country": !knowsCountry, "region": !knowsRegion}
	var err error
	e.Domains, err = r.domainChoices()
	return e, err
}

func (r *request) domainChoices() (all []choice, _ error) {
	usable, err := r.Domains.List(r.ctx, r.actor)
	for _, d := range usable {
		if d.Default {
			all = slices.Insert(all, 0, choice{"", link.Readable(d.Name())})
		} else if d.Workspace == 0 || d.Workspace == r.actor.Workspace {
			all = append(all, choice{d.Name(), link.Readable(d.Name())})
		}
	}
	return all, err
}

// linkValues has each text as a browser will send it back, so that it counts as unchanged.
func (r *request) linkValues(l links.Link) url.Values {
	stored := map[string]any{
		"tags":         listValue(l.Tags),
		"utm_source":   l.UTM.Source,
		"utm_medium":   l.UTM.Medium,
		"utm_campaign": l.UTM.Campaign,
		"utm_term":     l.UTM.Term,
		"utm_content":  l.UTM.Content,
		"starts_at":    r.timeValue(l.StartsAt),
		"expires_at":   r.timeValue(l.ExpiresAt),
	}
	for _, f := range links.ScalarFields() {
		stored[f.Name] = f.Get(&l.Spec)
	}
	values := valuesOf(stored)
	r.addRuleValues(values, l.Rules, l.Split)
	oneLine := strings.NewReplacer("\r", "", "\n", "", "\x00", "\ufffd")
	for _, texts := range values {
		for i, text := range texts {
			texts[i] = oneLine.Replace(text)
		}
	}
	values.Set("notes", strings.NewReplacer("\r\n", "\n", "\r", "\n", "\x00", "\ufffd").Replace(l.Notes))
	return values
}

// linkFields reads all of a link's fields from the form, except its password.
func (r *formReader) linkFields() links.Fields {
	var fields links.Fields
	for _, f := range links.ScalarFields() {
		switch f.Type.Kind() {
		case reflect.Bool:
			f.Set(&fields, r.Has(f.Name))
		case reflect.String:
			f.Set(&fields, r.Get(f.Name))
		default:
			f.Set(&fields, r.number(f.Name))
		}
	}
	fields.MaxClicks.Null = r.text("max_clicks") == ""
	fields.FallbackURL = patch.Set(r.text("fallback_url"))
	fields.Split = patch.Set(r.split())
	// With a split, the form has no input for the link's own destination, which no visitor gets.
	if len(fields.Split.Value) > 0 {
		fields.URL = patch.Set(fields.Split.Value[0].URL)
	}
	fields.Tags = patch.Set(r.list("tags"))
	fields.UTM = patch.Set(link.UTM{
		Source:   r.Get("utm_source"),
		Medium:   r.Get("utm_medium"),
		Campaign: r.Get("utm_campaign"),
		Term:     r.Get("utm_term"),
		Content:  r.Get("utm_content"),
	})
	fields.StartsAt = patch.Set(r.rfc3339("starts_at"))
	fields.ExpiresAt = patch.Set(r.rfc3339("expires_at"))
	fields.Rules = patch.Set(r.rules())
	return fields
}

// linkOp returns the write that the form asks for. It has only the fields that the user has
// changed, and so leaves alone what others have changed meanwhile.
func (r *request) linkOp(id int64) (links.Op, error) {
	shown := r.shownValues()
	if err := checkForm(shown, editorRepeatable); err != nil {
		return links.Op{}, err
	}
	form := r.reader(r.form)
	op := links.Op{ID: id, Fields: form.linkFields()}
	before := reflect.ValueOf(r.reader(shown).linkFields())
	destination := op.URL
	for field, value := range reflect.ValueOf(&op.Fields).Elem().Fields() {
		if reflect.DeepEqual(value.Interface(), before.FieldByIndex(field.Index).Interface()) {
			value.SetZero()
		}
	}
	if op.Split.Given { // The stored url may be one that the split has hidden.
		op.URL = destination
	}
	if password := form.text("password"); r.form.Get("password") != "" || r.form.Has("no_password") {
		op.Password = patch.Field[string]{Value: password, Given: true, Null: r.form.Get("password") == ""}
	}
	if id == 0 {
		op.Code = form.text("code")
		op.Domain = form.text("domain")
	}
	return op, form.err
}

// refuseConflict is [request.mergeForm] for a link. It compares whole fields, as the rules have many in the form.
func (r *request) refuseConflict(op *links.Op, l links.Link) error {
	op.Expects = &l.Spec
	shownValues := r.shownValues()
	storedValues := r.linkValues(l)
	shown := reflect.ValueOf(r.reader(shownValues).linkFields())
	stored := reflect.ValueOf(r.reader(storedValues).linkFields())
	for field, typed := range reflect.ValueOf(op.Fields).Fields() {
		now := stored.FieldByIndex(field.Index).Interface()
		untouched := reflect.DeepEqual(now, shown.FieldByIndex(field.Index).Interface())
		if typed.IsZero() || untouched || reflect.DeepEqual(now, typed.Interface()) {
			continue
		}
		// The next save replaces what is stored now.
		name := field.Tag.Get("json")
		maps.DeleteFunc(shownValues, func(input string, _ []string) bool { return isInputOf(name, input) })
		for input, values := range storedValues {
			if isInputOf(name, input) {
				shownValues[input] = values
			}
		}
		r.form.Set(beforeField, shownValues.Encode())
		if name == "rules" || name == "split" {
			return editConflict(name, "")
		}
		return editConflict(name, storedValues.Get(name))
	}
	return nil
}

// isInputOf reports whether an input of the form belongs to a field of the link, as utm_source does to utm.
func isInputOf(field, input string) bool {
	return strings.HasPrefix(input, field) || field == "url" && strings.HasPrefix(input, "split")
}

// submitEditor returns the op to write, or nil if the button that was pressed only works on the form.
func (r *request) submitEditor(id int64) (*links.Op, error) {
	r.dropOutdatedTitle()
	button := r.form.Get("step")
	if button == "check" {
		return nil, r.checkDestination()
	}
	if button != "" && button != "try" {
		applyRowButton(r.form, button)
		return nil, nil
	}
	op, err := r.linkOp(id)
	switch {
	case err != nil:
		return nil, err
	case button == "try":
		return nil, r.tryLink(op)
	}
	return &op, nil
}

// dropOutdatedTitle empties a title that Check has fetched, if the destination is another by now.
func (r *request) dropOutdatedTitle() {
	if !r.form.Has("checked.url") || r.form.Get("checked.url") == r.reader(r.form).linkFields().URL.Value {
		return
	}
	if r.form.Get("title") == r.form.Get("checked.title") {
		r.form.Del("title")
	}
	r.form.Del("checked.url")
	r.form.Del("checked.title")
}

func (r *request) checkDestination() error {
	check, err := r.Checker.URL(r.ctx, r.actor, r.form.Get("url"))
	if err != nil {
		return err
	}
	r.outcome = editorOutcome{Check: &check}
	if r.form.Get("title") == "" && !check.Broken {
		r.form.Set("title", check.Title)
		r.form.Set("checked.title", check.Title)
		r.form.Set("checked.url", r.form.Get("url"))
	}
	return nil
}
