// Package patch provides the types for partial updates in JSON, which must tell a field that is absent
// from one that is null or has a value.
package patch

import (
	"encoding/json"
	"reflect"

	"github.com/danielgtaylor/huma/v2"
)

// A Field is one field of a partial update. The zero Field is absent. A JSON null sets both Given and Null.
type Field[T any] struct {
	Value T
	Given bool
	Null  bool
}

// Set returns a field that is present, with the given value.
func Set[T any](value T) Field[T] { return Field[T]{Value: value, Given: true} }

// ApplyTo sets *target if the field is given.
func (f Field[T]) ApplyTo(target *T) {
	if f.Given {
		*target = f.Value
	}
}

// UnmarshalJSON implements [json.Unmarshaler].
func (f *Field[T]) UnmarshalJSON(data []byte) error {
	f.Given = true
	f.Null = string(data) == "null"
	return json.Unmarshal(data, &f.Value)
}

// Schema describes the field in OpenAPI.
func (Field[T]) Schema(r huma.Registry) *huma.Schema {
	s := huma.SchemaFromType(r, reflect.TypeFor[T]())
	s.Nullable = true
	return s
}
