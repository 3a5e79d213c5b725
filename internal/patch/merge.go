package patch

import (
	"bytes"
	"encoding/json"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"github.com/edgelink/edgelink/internal/plainjson"
)

// A Merge is a partial update of a T in JSON. Fields that it leaves out keep their values.
type Merge[T any] struct{ fields json.RawMessage }

// UnmarshalJSON implements [json.Unmarshaler].
func (m *Merge[T]) UnmarshalJSON(data []byte) error {
	m.fields = bytes.Clone(data)
	return json.Unmarshal(data, new(T))
}

// Apply returns a deep copy of base with the update applied.
func (m Merge[T]) Apply(base T) (merged T) {
	// Both texts are known to decode as a T.
	_ = json.Unmarshal(plainjson.Encode(base), &merged)
	_ = json.Unmarshal(m.fields, &merged)
	return merged
}

// Schema describes the fields in OpenAPI.
func (Merge[T]) Schema(r huma.Registry) *huma.Schema {
	s := huma.SchemaFromType(r, reflect.TypeFor[T]())
	s.Required = nil
	return s
}
