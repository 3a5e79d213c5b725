// Package plainjson encodes JSON without the HTML escaping of encoding/json, for messages and stored values.
package plainjson

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// Encode returns v as JSON on one line. It does not escape "&", which is common in URLs.
// It is meant for plain data, and panics if v cannot be encoded.
func Encode(v any) []byte {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		panic(fmt.Sprintf("plainjson: %v", err))
	}
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n"))
}
