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

// A page may have been open for a long time. So a form that changes something carries the values that it was first
// shown with, in the field "before", and its action compares them with the stored ones.

// beforeField has a form's first values, URL-encoded.
const beforeField = "before"

// A storedValues reads what a form is about, and returns the values that the form would be shown with now.
type storedValues func() (url.Values, error)

// edits has the names of the fields that the user has changed.
type edits map[string]bool

// ifEdited returns a field of an edit, which is left out unless the user has changed it.
func ifEdited[T any](e edits, name string, value T) patch.Field[T] {
	return patch.Field[T]{Value: value, Given: e[name]}
}

// mergeForm is a three-way merge. It gives each field that the user has left alone its stored value, and refuses the
// form if somebody else has changed a field that the user has changed too. The form can then be saved again.
func (v *visit) mergeForm(read storedValues) (edits, error) {
	shown, stored, err := v.readBoth(read)
	if err != nil {
		return nil, err
	}
	edited := edits{}
	acknowledged := maps.Clone(stored)
	var conflict error
	for _, name := range namesIn(v.form, shown, stored) {
		switch typed := v.form[name]; {
		case name == beforeField:
		case sameValues(typed, shown[name]):
			delete(v.form, name)
			if stored.Has(name) {
				v.form[name] = stored[name]
			}
		case sameValues(stored[name], shown[name]) || sameValues(stored[name], typed):
			edited[name] = true
		case conflict == nil:
			conflict = editConflict(name, strings.Join(stored[name], ", "))
		default: // The next save is refused for this field, which the user has not been told of yet.
			acknowledged[name] = shown[name]
		}
	}
	v.form.Set(beforeField, acknowledged.Encode())
	return edited, conflict
}

// requireUnchanged refuses a form whose subject is no longer as the page showed it.
func (v *visit) requireUnchanged(read storedValues) error {
	shown, stored, err := v.readBoth(read)
	if err != nil {
		return err
	}
	if shown.Encode() != stored.Encode() {
		return audit.ErrChanged
	}
	return nil
}

// readBoth also has the visit's write refused if its subject changes after this reading.
func (v *visit) readBoth(read storedValues) (shown, stored url.Values, err error) {
	if v.actor, err = v.Accounts.WithConflictCheck(v.ctx, v.actor); err != nil {
		return nil, nil, err
	}
	if stored, err = read(); err != nil {
		return nil, nil, err
	}
	shown = v.shownValues()
	v.form.Set(beforeField, stored.Encode())
	return shown, stored, nil
}

func (v *visit) shownValues() url.Values {
	shown, _ := url.ParseQuery(v.form.Get(beforeField)) // A value that cannot be read counts as changed.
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

func namesIn(forms ...url.Values) []string {
	all := url.Values{}
	for _, form := range forms {
		maps.Copy(all, form)
	}
	return slices.Sorted(maps.Keys(all))
}

func sameValues(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(filled(a))), slices.Sorted(slices.Values(filled(b))))
}

// refuseNameInUse keeps a form that adds something from replacing another of its name, unless "replace" is ticked.
func (v *visit) refuseNameInUse(isInUse func(name string) (bool, error)) (err error) {
	if v.form.Has("replace") {
		return nil
	}
	if v.actor, err = v.Accounts.WithConflictCheck(v.ctx, v.actor); err != nil {
		return err
	}
	name := v.read(v.form).text("name")
	inUse, err := isInUse(name)
	if err != nil || !inUse {
		return err
	}
	p := problem.New(
		http.StatusConflict,
		"name_in_use",
		"there is one named %.60q already; choose another name, or tick the box to replace it",
		name,
	)
	p.Field = "name"
	return p
}
