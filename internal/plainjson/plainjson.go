package plainjson

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// Encode returns v as JSON on one line, with "&" left as it is: URLs are full
// of them. It is meant for plain data, and panics on a type that has no JSON.
func Encode(v any) []byte {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		panic(fmt.Sprintf("plainjson: %v", err))
	}
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n"))
}
