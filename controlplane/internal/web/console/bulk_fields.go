package console

import (
	"encoding/json"
	"reflect"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
)

// An inputKind says how a value is typed into the form of a bulk edit.
type inputKind string

const (
	textInput   inputKind = "text"
	numberInput inputKind = "number"
	timeInput   inputKind = "time"
	switchInput inputKind = "switch"
	listInput   inputKind = "list"
	jsonInput   inputKind = "json"
)

// A bulkInput is one input of the form that sets fields of many links. An empty input changes nothing, and the check
// box beside it clears the value.
type bulkInput struct {
	Name string
	Kind inputKind
	// field is the link's field. If that is an object such as utm, member is the part of it that the input sets.
	field, member string
}

// Input returns the input's name in the form. JSON has a prefix, because the names rules and split belong to the rows
// of the link editor, and are checked as such in every form.
func (in bulkInput) Input() string {
	if in.Kind == jsonInput {
		return "json." + in.Name
	}
	return in.Name
}

// Clear returns the name of the check box that clears the value.
func (in bulkInput) Clear() string { return "clear." + in.Name }

// bulkInputs returns the inputs for all the fields that many links can share.
func bulkInputs() (inputs []bulkInput) {
	for _, f := range links.SharedFields() {
		if f.Type.Kind() != reflect.Struct || f.Type == reflect.TypeFor[time.Time]() {
			inputs = append(inputs, bulkInput{Name: f.Name, Kind: inputKindOf(f.Type), field: f.Name})
			continue
		}
		for part := range f.Type.Fields() {
			member, _, _ := strings.Cut(part.Tag.Get("json"), ",")
			name := f.Name + "_" + member
			inputs = append(inputs, bulkInput{Name: name, Kind: inputKindOf(part.Type), field: f.Name, member: member})
		}
	}
	return inputs
}

func inputKindOf(t reflect.Type) inputKind {
	switch t {
	case reflect.TypeFor[string]():
		return textInput
	case reflect.TypeFor[int](), reflect.TypeFor[int64]():
		return numberInput
	case reflect.TypeFor[time.Time]():
		return timeInput
	case reflect.TypeFor[bool]():
		return switchInput
	case reflect.TypeFor[[]string]():
		return listInput
	}
	return jsonInput
}

// fieldValues reads the inputs that the user has filled in or cleared.
func (r *formReader) fieldValues() bulk.FieldValues {
	values := bulk.FieldValues{}
	objects := map[string]map[string]any{}
	for _, in := range bulkInputs() {
		typed := r.text(in.Input()) != ""
		cleared := r.Has(in.Clear())
		if !typed && !cleared {
			continue
		}
		if typed && cleared {
			r.fail(problem.Invalid(in.Input(), "edit_invalid", "either type a value, or clear the field"))
		}
		var value any
		if typed {
			value = r.inputValue(in)
		}
		if in.member != "" {
			if objects[in.field] == nil {
				objects[in.field] = map[string]any{}
			}
			objects[in.field][in.member] = value
			value = objects[in.field]
		}
		values[in.field] = plainjson.Encode(value)
	}
	return values
}

func (r *formReader) inputValue(in bulkInput) any {
	text := r.text(in.Input())
	switch in.Kind {
	case numberInput:
		return r.number(in.Name)
	case timeInput:
		return r.rfc3339(in.Name)
	case switchInput:
		return text == "true"
	case listInput:
		return r.list(in.Name)
	case jsonInput:
		if json.Valid([]byte(text)) {
			return json.RawMessage(text)
		}
		r.fail(problem.Invalid(in.Input(), "edit_invalid", "the text is not JSON"))
	}
	return text
}
