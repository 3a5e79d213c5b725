package api

import (
	"reflect"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
)

// describedBy is the Link header with which each response names the OpenAPI document, as in RFC 8631.
const describedBy = "<" + prefix + `/openapi.json>; rel="service-desc"`

// schemaPrefix starts each reference to a component schema.
const schemaPrefix = "#/components/schemas/"

func newHumaConfig() huma.Config {
	cfg := huma.DefaultConfig("Edgelink", "1")
	cfg.OpenAPIPath = prefix + "/openapi"
	cfg.DocsPath = ""
	cfg.SchemasPath = ""
	cfg.CreateHooks = nil
	cfg.RejectUnknownQueryParameters = true
	cfg.Transformers = []huma.Transformer{normalizeProblem}
	cfg.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"key": {Type: "http", Scheme: "bearer"}}
	cfg.Security = []map[string][]string{{"key": {}}}
	cfg.Components.Schemas = huma.NewMapRegistry(schemaPrefix, schemaName)
	cfg.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[link.Choices](), reflect.TypeFor[stringOrList]())
	cfg.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[links.Tags](), reflect.TypeFor[stringOrList]())
	return cfg
}

// schemaRef adds the schema of T to the OpenAPI document, and returns a reference to it.
func schemaRef[T any](api huma.API) *huma.Schema {
	return api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[T](), true, "")
}

// binaryContent describes a body that has one of the content types, and no JSON schema.
func binaryContent(contentTypes ...string) map[string]*huma.MediaType {
	content := map[string]*huma.MediaType{}
	for _, name := range contentTypes {
		content[name] = &huma.MediaType{Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}}
	}
	return content
}

// describeQuotedNumbers corrects the schemas of the fields with the JSON option "string", such as all ids. huma
// describes these fields by their Go type, but encoding/json sends them as strings.
func describeQuotedNumbers(registry huma.Registry) {
	for name, object := range registry.Map() {
		for _, field := range reflect.VisibleFields(registry.TypeFromRef(schemaPrefix + name)) {
			options := strings.Split(field.Tag.Get("json"), ",")
			property := object.Properties[options[0]]
			if property != nil && slices.Contains(options[1:], "string") {
				*property = huma.Schema{Type: huma.TypeString, Description: property.Description}
			}
		}
	}
}
