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
	Visitors   []choice
	// Unlocated names the conditions of place that no visitor can meet.
	Unlocated map[string]bool
}

// An editing is an editor with its form, for parts/editor.html.
type editing struct {
	Editor editor
	Form   *form
	Focus  bool
}

// In returns the editor in a form.
func (e editor) In(f *form, focus bool) editing { return editing{e, f, focus} }

// A trial is what a button of the editor has found out.
type trial struct {
	Check       *checks.Check
	Explanation *links.Explanation
}

func (v *visit) editor(l links.Link) (editor, error) {
	e := editor{Link: l, Values: v.linkValues(l), Conditions: v.conditions(), Visitors: v.visitors()}
	knowsCountry, knowsRegion := v.Links.KnownPlaces(l.Domain)
	e.Unlocated = map[string]bool{"country": !knowsCountry, "region": !knowsRegion}
	var err error
	e.Domains, err = v.domainChoices()
	return e, err
}

func (v *visit) domainChoices() (all []choice, _ error) {
	usable, err := v.Domains.List(v.ctx, v.actor)
	for _, d := range usable {
		if d.Default {
			all = slices.Insert(all, 0, choice{"", link.Readable(d.Name())})
		} else if d.Workspace == 0 || d.Workspace == v.actor.Workspace {
			all = append(all, choice{d.Name(), link.Readable(d.Name())})
		}
	}
	return all, err
}

// linkValues has each text as a browser will send it back, so that it counts as unchanged.
func (v *visit) linkValues(l links.Link) url.Values {
	stored := map[string]any{
		"tags":         listValue(l.Tags),
		"utm_source":   l.UTM.Source,
		"utm_medium":   l.UTM.Medium,
		"utm_campaign": l.UTM.Campaign,
		"utm_term":     l.UTM.Term,
		"utm_content":  l.UTM.Content,
		"starts_at":    v.timeValue(l.StartsAt),
		"expires_at":   v.timeValue(l.ExpiresAt),
	}
	for _, f := range links.ScalarFields() {
		stored[f.Name] = f.Get(&l.Spec)
	}
	values := valuesOf(stored)
	v.addRuleValues(values, l.Rules, l.Split)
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
func (r *reader) linkFields() links.Fields {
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
	fields.StartsAt = patch.Set(r.moment("starts_at"))
	fields.ExpiresAt = patch.Set(r.moment("expires_at"))
	fields.Rules = patch.Set(r.rules())
	return fields
}

// op returns the write that the form asks for. It has only the fields that the user has
// changed, and so leaves alone what others have changed meanwhile.
func (v *visit) op(id int64) (links.Op, error) {
	shown := v.shownValues()
	if err := checkForm(shown, editorLists); err != nil {
		return links.Op{}, err
	}
	form := v.read(v.form)
	op := links.Op{ID: id, Fields: form.linkFields()}
	before := reflect.ValueOf(v.read(shown).linkFields())
	destination := op.URL
	for field, value := range reflect.ValueOf(&op.Fields).Elem().Fields() {
		if reflect.DeepEqual(value.Interface(), before.FieldByIndex(field.Index).Interface()) {
			value.SetZero()
		}
	}
	if op.Split.Given { // The stored url may be one that the split has hidden.
		op.URL = destination
	}
	if password := form.text("password"); v.form.Get("password") != "" || v.form.Has("no_password") {
		op.Password = patch.Field[string]{Value: password, Given: true, Null: v.form.Get("password") == ""}
	}
	if id == 0 {
		op.Code = form.text("code")
		op.Domain = form.text("domain")
	}
	return op, form.err
}

// refuseConflict is [visit.mergeForm] for a link. It compares whole fields, as the rules have many in the form.
func (v *visit) refuseConflict(op *links.Op, l links.Link) error {
	op.Expects = &l.Spec
	shownValues := v.shownValues()
	storedValues := v.linkValues(l)
	shown := reflect.ValueOf(v.read(shownValues).linkFields())
	stored := reflect.ValueOf(v.read(storedValues).linkFields())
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
		v.form.Set(beforeField, shownValues.Encode())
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

// draft returns the op to write, or nil if the button that was pressed only works on the form.
func (v *visit) draft(id int64) (*links.Op, error) {
	v.dropOutdatedTitle()
	button := v.form.Get("step")
	if button == "check" {
		return nil, v.checkDestination()
	}
	if button != "" && button != "try" {
		rearrange(v.form, button)
		return nil, nil
	}
	op, err := v.op(id)
	switch {
	case err != nil:
		return nil, err
	case button == "try":
		return nil, v.try(op)
	}
	return &op, nil
}

// dropOutdatedTitle empties a title that Check has fetched, if the destination is another by now.
func (v *visit) dropOutdatedTitle() {
	if !v.form.Has("checked.url") || v.form.Get("checked.url") == v.read(v.form).linkFields().URL.Value {
		return
	}
	if v.form.Get("title") == v.form.Get("checked.title") {
		v.form.Del("title")
	}
	v.form.Del("checked.url")
	v.form.Del("checked.title")
}

func (v *visit) checkDestination() error {
	check, err := v.Checker.URL(v.ctx, v.actor, v.form.Get("url"))
	if err != nil {
		return err
	}
	v.outcome = trial{Check: &check}
	if v.form.Get("title") == "" && !check.Broken {
		v.form.Set("title", check.Title)
		v.form.Set("checked.title", check.Title)
		v.form.Set("checked.url", v.form.Get("url"))
	}
	return nil
}
