package links

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/internal/plainjson"
)

// An op's fingerprint is stored with an idempotency key, and compared after an upgrade. So its text is
// fixed: the JSON that the first release made of a create, and then any other fields that are set.
const (
	fingerprintStart = `{"ID":0`
	fingerprintEnd   = `,"Disabled":{"Value":false,"Given":false,"Null":false},"Reason":"","Delete":false,` +
		`"Rehold":false,"Hashed":false,"Past":{"CreatedAt":"0001-01-01T00:00:00Z",` +
		`"UpdatedAt":"0001-01-01T00:00:00Z","Generated":false,"Locked":false,"Spent":0},"Expects":null}`
)

// fingerprintFields lists the JSON names of the fields between fingerprintStart and fingerprintEnd. Never add to it.
var fingerprintFields = []string{
	"Domain", "Code", "Reuse", "url", "title", "notes", "tags", "utm", "starts_at", "expires_at", "fallback_url",
	"redirect_status", "forward_query", "max_clicks", "rules", "split", "open_in_browser", "password", "members_only",
}

// writeFingerprint writes the fingerprint of an [Op]. A field that Op gains changes the fingerprints only of the ops
// that set it.
func writeFingerprint(w io.Writer, op any) {
	value := reflect.ValueOf(op)
	fields := jsonFields(value.Type())
	fmt.Fprint(w, fingerprintStart)
	for _, name := range fingerprintFields {
		field := value.FieldByIndex(fields[name].Index)
		fmt.Fprintf(w, `,%q:%s`, name, plainjson.Encode(field.Interface()))
		delete(fields, name)
	}
	fmt.Fprint(w, fingerprintEnd)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		field := value.FieldByIndex(fields[name].Index)
		if !field.IsZero() {
			fmt.Fprintf(w, `,%q:%s`, name, plainjson.Encode(field.Interface()))
		}
	}
}

// jsonFields returns the fields of a struct type that have a name in JSON, by that name.
func jsonFields(t reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.IsExported() && !field.Anonymous && name != "-" {
			fields[cmp.Or(name, field.Name)] = field
		}
	}
	return fields
}
