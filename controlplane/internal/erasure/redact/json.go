// Package redact has the tools with which each subject removes erased text from its own tables: the descriptions of
// what is erased ([Texts] and [Person]), and an [Editor] that rewrites and deletes rows in short transactions.
package redact

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/edgelink/edgelink/internal/plainjson"
)

// Placeholder stands where erased text was.
const Placeholder = "[erased]"

// An Object is a decoded JSON object.
type Object = map[string]any

// Objects calls edit for each object in a JSON document, outer objects first, and returns the edited document. It
// returns data itself if nothing has changed. A damaged document is replaced, because no part of it can be told from
// the erased text. The replacement is not JSON either, so its readers still find it damaged.
func Objects(data []byte, edit func(Object)) []byte {
	if len(data) == 0 {
		return data
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var document any
	if err := decoder.Decode(&document); err != nil {
		return []byte(Placeholder)
	}
	before := plainjson.Encode(document)
	visitObjects(document, edit)
	after := plainjson.Encode(document)
	if bytes.Equal(before, after) {
		return data
	}
	return after
}

func visitObjects(value any, visit func(Object)) {
	switch value := value.(type) {
	case Object:
		visit(value)
		for _, member := range value {
			visitObjects(member, visit)
		}
	case []any:
		for _, element := range value {
			visitObjects(element, visit)
		}
	}
}

// Fields returns an edit for [Objects] that replaces the named text fields if they match. Without names, it looks at
// all fields.
func Fields(matches func(text string) bool, names ...string) func(Object) {
	return func(o Object) {
		for name, value := range o {
			text, _ := value.(string)
			isNamed := len(names) == 0 || slices.Contains(names, name)
			if isNamed && text != "" && matches(text) {
				o[name] = Placeholder
			}
		}
	}
}

// EditField returns an edit for [Objects] that passes a text field through a function.
func EditField(name string, edit func(string) string) func(Object) {
	return func(o Object) {
		if text, isText := o[name].(string); isText {
			o[name] = edit(text)
		}
	}
}

// Always matches every text.
func Always(string) bool { return true }
