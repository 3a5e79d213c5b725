package console

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/controlplane/internal/links/checks"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/patch"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
)

// An editor holds the data of the form that creates or edits a link.
type editor struct {
	Link   links.Link
	Values url.Values
	// Domains lists the domains that the link can have, with the default domain first.
	Domains    []choice
	Conditions []condition
	Personas   []choice
	// Unlocated marks the location conditions that no visitor can meet, because no edge can determine that part of a
	// location.
	Unlocated map[string]bool
}

// An editorForm pairs an editor with its form, for parts/editor.html.
type editorForm struct {
	Editor editor
	Form   *form
	Focus  bool
}

// In pairs the editor with a form. If focus is true, the destination's input gets the focus.
func (e editor) In(f *form, focus bool) editorForm {
	return editorForm{Editor: e, Form: f, Focus: focus}
}

// An editorOutcome is the result of the editor's Check button or of its Try button.
type editorOutcome struct {
	Check       *checks.Check
	Explanation *links.Explanation
}

func (r *request) editor(l links.Link) (editor, error) {
	e := editor{Link: l, Values: r.linkValues(l), Conditions: r.conditions(), Personas: r.personaChoices()}
	knowsCountry, knowsRegion := r.Links.GeoSupport(l.Domain)
	e.Unlocated = map[string]bool{"country": !knowsCountry, "region": !knowsRegion}
	var err error
	e.Domains, err = r.domainChoices()
	return e, err
}

func (r *request) domainChoices() (all []choice, _ error) {
	usable, err := r.Domains.List(r.ctx, r.actor)
	for _, d := range usable {
		if d.Default {
			all = slices.Insert(all, 0, choice{Value: "", Label: link.Readable(d.Name())})
		} else if d.Workspace == 0 || d.Workspace == r.actor.Workspace {
			all = append(all, choice{Value: d.Name(), Label: link.Readable(d.Name())})
		}
	}
	return all, err
}

// linkValues returns the editor's values for a link. Each text is normalized as a browser will post it, so that an
// untouched field compares as unchanged.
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

		"preview.title":       l.Preview.Title,
		"preview.description": l.Preview.Description,
		"preview.image":       l.Preview.Image,
	}
	if len(l.Metadata) > 0 {
		stored["metadata"] = string(plainjson.Encode(l.Metadata))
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
	fields.Preview = patch.Set(previewIn(r.Values))
	fields.ExternalID = patch.Set(r.text("external_id"))
	fields.Metadata = patch.Set(r.metadata())
	return fields
}

// metadata parses a link's metadata. Its spacing is dropped, so that spacing alone is no change.
func (r *formReader) metadata() (metadata links.Metadata) {
	text := r.text("metadata")
	if text == "" {
		return nil
	}
	var compact bytes.Buffer
	err := json.Compact(&compact, []byte(text))
	if err == nil {
		err = json.Unmarshal(compact.Bytes(), &metadata)
	}
	if err != nil {
		r.fail(
			problem.Invalid("metadata", "metadata_invalid", `write the metadata as a JSON object, like {"order": 42}`),
		)
	}
	return metadata
}

// linkOp returns the write that the form asks for. The write has only the fields that the user has changed, so it keeps
// other users' concurrent changes.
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
	// The stored URL may be an old one that the split has hidden, so a changed split always sets the URL too.
	if op.Split.Given {
		op.URL = destination
	}
	typedPassword := form.Get("password")
	if typedPassword != "" || form.Has("no_password") {
		op.Password = patch.Field[string]{Value: form.text("password"), Given: true, Null: typedPassword == ""}
	}
	if id == 0 {
		op.Code = form.text("code")
		op.Domain = form.text("domain")
	}
	return op, form.err
}

// refuseConflict is the conflict check of [request.mergeForm] for a link. It compares the link's fields and not the
// form's inputs, because one field, such as the rules, can have many inputs.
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
		// The stored value becomes the base of the merge, so that saving again replaces it.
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

// submitEditor handles a posted link editor. It returns the write to make, or nil if the pressed button only works on
// the form, as Check, Try and the row buttons do.
func (r *request) submitEditor(id int64) (*links.Op, error) {
	r.dropOutdatedTitle()
	if err := r.uploadPreviewImage(); err != nil {
		return nil, err
	}
	button := r.form.Get("step")
	switch button {
	case "", "try":
	case "check":
		return nil, r.checkDestination()
	case "fill":
		return nil, r.fillPreview()
	case "upload":
		return nil, r.needFile()
	default:
		applyRowButton(r.form, button)
		return nil, nil
	}
	op, err := r.linkOp(id)
	if err != nil {
		return nil, err
	}
	if button == "try" {
		return nil, r.tryLink(op)
	}
	return &op, nil
}

// dropOutdatedTitle clears a title that the Check button has fetched, if the destination has changed since.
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

// checkDestination fetches the typed destination, and fills in the title if the user has typed none.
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

func (r router) addEditorPages(linkActions actions) {
	// Reading is enough to post the editor, so that a viewer can use its Try button.
	editActions := linkActions.with("save", (*request).saveLink)
	r.workspace("/links/{id}/edit", (*request).editPage, accounts.ReadLinks, editActions, editorRepeatable...)
	r.workspace("/preview-image", (*request).servePreviewImage, accounts.ReadLinks, nil)
}
