package patch

import (
	"bytes"
	"encoding/json"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"github.com/edgelink/edgelink/internal/plainjson"
)

// A Merge is some of the fields of a T. Those that are left out stay as they are.
type Merge[T any] struct{ fields json.RawMessage }

// UnmarshalJSON implements [json.Unmarshaler].
func (m *Merge[T]) UnmarshalJSON(data []byte) error {
	m.fields = bytes.Clone(data)
	return json.Unmarshal(data, new(T))
}

// Apply returns a copy of base that has the fields.
func (m Merge[T]) Apply(base T) (merged T) {
	_, _ = json.Unmarshal(plainjson.Encode(base), &merged), json.Unmarshal(m.fields, &merged) // both are a T
	return merged
}

// Schema describes the fields in OpenAPI.
func (Merge[T]) Schema(r huma.Registry) *huma.Schema {
	s := huma.SchemaFromType(r, reflect.TypeFor[T]())
	s.Required = nil
	return s
}
