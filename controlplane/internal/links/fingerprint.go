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

// fingerprintFields is the JSON names of the fields between those two. Never add to it.
var fingerprintFields = []string{
	"Domain", "Code", "Reuse", "url", "title", "notes", "tags", "utm", "starts_at", "expires_at", "fallback_url",
	"redirect_status", "forward_query", "max_clicks", "rules", "split", "open_in_browser", "password", "members_only",
}

// writeFingerprint takes an [Op]. A field that Op gains changes the fingerprints only of the ops that set it.
func writeFingerprint(w io.Writer, op any) {
	fields := jsonFields(reflect.ValueOf(op))
	fmt.Fprint(w, fingerprintStart)
	for _, name := range fingerprintFields {
		fmt.Fprintf(w, `,%q:%s`, name, plainjson.Encode(fields[name].Interface()))
		delete(fields, name)
	}
	fmt.Fprint(w, fingerprintEnd)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if !fields[name].IsZero() {
			fmt.Fprintf(w, `,%q:%s`, name, plainjson.Encode(fields[name].Interface()))
		}
	}
}

// jsonFields returns the fields of a struct that have a name in JSON, by that name.
func jsonFields(value reflect.Value) map[string]reflect.Value {
	fields := map[string]reflect.Value{}
	for _, field := range reflect.VisibleFields(value.Type()) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.IsExported() && !field.Anonymous && name != "-" {
			fields[cmp.Or(name, field.Name)] = value.FieldByIndex(field.Index)
		}
	}
	return fields
}
