package api

import (
	"reflect"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
)

// describedBy is the Link header by which each answer names the OpenAPI document, as in RFC 8631.
const describedBy = "<" + prefix + `/openapi.json>; rel="service-desc"`

// describeQuotedNumbers corrects the schemas of the fields with the JSON option "string", such as all ids. huma
// describes them by their Go type, and encoding/json sends them as text.
func describeQuotedNumbers(registry huma.Registry) {
	for name, object := range registry.Map() {
		for _, field := range reflect.VisibleFields(registry.TypeFromRef("#/components/schemas/" + name)) {
			options := strings.Split(field.Tag.Get("json"), ",")
			if s := object.Properties[options[0]]; s != nil && slices.Contains(options[1:], "string") {
				*s = huma.Schema{Type: huma.TypeString, Description: s.Description}
			}
		}
	}
}
