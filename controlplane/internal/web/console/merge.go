package console

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/internal/patch"
	"github.com/edgelink/edgelink/internal/problem"
)

// A page may have been open for a long time, so edits use optimistic concurrency control. A form posts the values that
// it was first shown with in the field "before", and its action compares those values with the stored ones.

// beforeField is the hidden field that has the values that a form was first shown with, URL-encoded.
const beforeField = "before"

// A storedValues function reads the resource that a form edits, and returns the values that the form would show now.
type storedValues func() (url.Values, error)

// editedFields is the set of the fields that the user has changed.
type editedFields map[string]bool

// ifEdited returns a field of a patch. The field counts as given only if the user has changed it.
func ifEdited[T any](e editedFields, name string, value T) patch.Field[T] {
	return patch.Field[T]{Value: value, Given: e[name]}
}

// mergeForm is a three-way merge. It gives each field that the user has left alone its stored value, and refuses the
// form if somebody else has changed a field that the user has changed too. The form can then be saved again.
func (r *request) mergeForm(read storedValues) (editedFields, error) {
	shown, stored, err := r.shownAndStored(read)
	if err != nil {
		return nil, err
	}
	edited := editedFields{}
	acknowledged := maps.Clone(stored)
	var conflict error
	for _, name := range namesIn(r.form, shown, stored) {
		typed := r.form[name]
		switch {
		case name == beforeField:
		case sameValues(typed, shown[name]):
			delete(r.form, name)
			if stored.Has(name) {
				r.form[name] = stored[name]
			}
		case sameValues(stored[name], shown[name]) || sameValues(stored[name], typed):
			edited[name] = true
		case conflict == nil:
			conflict = editConflict(name, strings.Join(stored[name], ", "))
		// The user is told of only one conflict at a time, so the next save must still be refused for this field.
		default:
			acknowledged[name] = shown[name]
		}
	}
	r.form.Set(beforeField, acknowledged.Encode())
	return edited, conflict
}

// requireUnchanged refuses a form whose resource has changed since the page showed it.
func (r *request) requireUnchanged(read storedValues) error {
	shown, stored, err := r.shownAndStored(read)
	if err != nil {
		return err
	}
	if shown.Encode() != stored.Encode() {
		return audit.ErrChanged
	}
	return nil
}

// shownAndStored returns the values that the form was shown with and the stored values. It also turns on the actor's
// conflict check, so the request's write is refused if the resource changes after this read.
func (r *request) shownAndStored(read storedValues) (shown, stored url.Values, err error) {
	if r.actor, err = r.Accounts.WithConflictCheck(r.ctx, r.actor); err != nil {
		return nil, nil, err
	}
	if stored, err = read(); err != nil {
		return nil, nil, err
	}
	shown = r.shownValues()
	r.form.Set(beforeField, stored.Encode())
	return shown, stored, nil
}

// shownValues returns the values that the posted form was first shown with.
func (r *request) shownValues() url.Values {
	shown, _ := url.ParseQuery(r.form.Get(beforeField)) // A value that cannot be read counts as changed.
	return shown
}

func editConflict(field, stored string) error {
	p := problem.New(http.StatusConflict, "edit_conflict",
		"somebody has changed this meanwhile; save again to replace their change")
	if stored != "" {
		p = problem.New(http.StatusConflict, "edit_conflict",
			"somebody has changed this to %.200q meanwhile; save again to replace that", stored)
	}
	p.Field = field
	return p
}

// namesIn returns the sorted names of the fields of all the forms.
func namesIn(forms ...url.Values) []string {
	all := url.Values{}
	for _, form := range forms {
		maps.Copy(all, form)
	}
	return slices.Sorted(maps.Keys(all))
}

// sameValues reports whether two fields have the same values, ignoring order, surrounding spaces and empty values.
func sameValues(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(nonEmpty(a))), slices.Sorted(slices.Values(nonEmpty(b))))
}

// refuseNameInUse keeps a form that adds a resource from replacing one of the same name, unless "replace" is ticked.
func (r *request) refuseNameInUse(isInUse func(name string) (bool, error)) (err error) {
	if r.form.Has("replace") {
		return nil
	}
	if r.actor, err = r.Accounts.WithConflictCheck(r.ctx, r.actor); err != nil {
		return err
	}
	name := r.reader(r.form).text("name")
	inUse, err := isInUse(name)
	if err != nil || !inUse {
		return err
	}
	p := problem.New(http.StatusConflict, "name_in_use",
		"there is one named %.60q already; choose another name, or tick the box to replace it", name)
	p.Field = "name"
	return p
}
