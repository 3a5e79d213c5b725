package api

import (
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/cdnlogs"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/imports"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/wire"
)

// publishedSchemaNames has the OpenAPI schema name of each type whose Go name differs from it. Users generate clients
// from these names, so they must not change when a type is renamed. testdata/schema_names.txt pins all of them.
var publishedSchemaNames = map[reflect.Type]string{
	reflect.TypeFor[CheckRequest]():         "CheckWish",
	reflect.TypeFor[ListEntries]():          "Listed",
	reflect.TypeFor[LookupResult]():         "Findings",
	reflect.TypeFor[RetryCount]():           "Retried",
	reflect.TypeFor[cdnlogs.LineCounts]():   "Tally",
	reflect.TypeFor[imports.ClickSummary](): "Reach",
	reflect.TypeFor[link.Preview]():         "LinkPreview",
	reflect.TypeFor[wire.TierCounts]():      "Answers",
}

// schemaName is huma's schema namer. A type that is not in [publishedSchemaNames] is published under its Go name. An
// anonymous Body struct is named after the request type that contains it, as in SignInRequestBody.
func schemaName(t reflect.Type, hint string) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if name, mapped := publishedSchemaNames[t]; mapped {
		return name
	}
	return huma.DefaultSchemaNamer(t, hint)
}
