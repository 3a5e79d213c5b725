package bulk

import (
	"encoding/json"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"github.com/edgelink/edgelink/controlplane/internal/links"
)

// FieldValues holds what a bulk edit sets, by the names of [links.SharedFields]. The values stay JSON, so that a stored
// plan still tells null from a field that is left out.
type FieldValues map[string]json.RawMessage

// Schema describes the fields in OpenAPI.
func (FieldValues) Schema(r huma.Registry) *huma.Schema {
	all := huma.SchemaFromType(r, reflect.TypeFor[links.Fields]())
	shared := &huma.Schema{Type: huma.TypeObject, Properties: map[string]*huma.Schema{}, AdditionalProperties: false}
	for _, f := range links.SharedFields() {
		shared.Properties[f.Name] = all.Properties[f.Name]
	}
	return shared
}
