package api

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/edgelink/edgelink/internal/params"
	"github.com/edgelink/edgelink/internal/problem"
)

// These limits bound the memory of a decoded body. The body's size in bytes does not: an empty rule is two bytes of
// JSON, but 300 bytes when decoded. The limits leave each link of a full batch 250 values, 12 of them objects.
const (
	maxJSONValues  = 250_000
	maxJSONObjects = 12_000 + 1 // The body itself is one more object.
	// maxTextBytes limits one encoded string. It has room for a domain's largest file with every byte escaped.
	maxTextBytes = 2 << 20
)

// A validator walks a JSON body and its schema together, and stops at the first error. It replaces huma's validation of
// bodies, which first decodes the whole body and then collects every error. huma still checks each string, number and
// boolean, and decodes the body afterwards.
type validator struct {
	registry huma.Registry
	decoder  *jsontext.Decoder
	path     *huma.PathBuffer
	// values and objects count what the validator has read so far.
	values  int
	objects int
}

// validateJSON refuses a body that is not JSON, does not fit its schema, repeats a key or exceeds the limits above.
func validateJSON(registry huma.Registry, schema *huma.Schema, body []byte) error {
	if !json.Valid(body) {
		syntaxError := json.Unmarshal(body, new(json.RawMessage))
		return problem.New(http.StatusBadRequest, "request_invalid", "body: %v", syntaxError)
	}
	// Repeated keys are left to the validator, which also finds those that differ in case.
	lenient := []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
	v := validator{
		registry: registry,
		decoder:  jsontext.NewDecoder(bytes.NewBuffer(body), lenient...),
		path:     huma.NewPathBuffer(nil, 0),
	}
	return v.value(schema)
}

func (v *validator) value(s *huma.Schema) error {
	v.values++
	if v.values > maxJSONValues {
		return tooLargeError("%d values", maxJSONValues)
	}
	if s.Ref != "" {
		s = v.registry.SchemaFromRef(s.Ref)
	}
	// A value of any type, as in a link's metadata, is kept as text, so it costs no more than its bytes.
	if s.Type == "" && len(s.OneOf) == 0 {
		return v.decoder.SkipValue()
	}
	switch v.decoder.PeekKind() {
	case '{':
		return v.object(alternative(s, huma.TypeObject))
	case '[':
		return v.array(alternative(s, huma.TypeArray))
	}
	return v.scalar(s)
}

// alternative returns the oneOf alternative that has the JSON type, or else the first alternative. A schema without
// alternatives is returned as it is.
func alternative(s *huma.Schema, jsonType string) *huma.Schema {
	for _, one := range s.OneOf {
		if one.Type == jsonType {
			return one
		}
	}
	if len(s.OneOf) > 0 {
		return s.OneOf[0]
	}
	return s
}

func (v *validator) scalar(s *huma.Schema) error {
	start := v.decoder.InputOffset()
	token, err := v.decoder.ReadToken()
	if err != nil {
		return err
	}
	var value any
	switch token.Kind() {
	case '"':
		if v.decoder.InputOffset()-start > maxTextBytes {
			return tooLargeError("%d bytes in one string", maxTextBytes)
		}
		value = token.String()
	case '0':
		value = token.Float()
	case 't', 'f':
		value = token.Bool()
	}
	if value != nil {
		s = alternative(s, huma.TypeString) // No schema has another scalar among its alternatives.
	}
	var result huma.ValidateResult
	huma.Validate(v.registry, s, v.path, huma.ModeWriteToServer, value, &result)
	for _, err := range result.Errors {
		if detail, ok := err.(huma.ErrorDetailer); ok {
			return v.invalid("%.300s", detail.ErrorDetail().Message)
		}
	}
	return nil
}

func (v *validator) array(s *huma.Schema) error {
	if s.Type != huma.TypeArray {
		return v.invalid("expected %s", s.Type)
	}
	if _, err := v.decoder.ReadToken(); err != nil {
		return err
	}
	count := 0
	for ; v.decoder.PeekKind() != ']'; count++ {
		if s.MaxItems != nil && count == *s.MaxItems {
			return v.tooManyItems(*s.MaxItems)
		}
		v.path.PushIndex(count)
		if err := v.value(s.Items); err != nil {
			return err
		}
		v.path.Pop()
	}
	if s.MinItems != nil && count < *s.MinItems {
		return v.invalid("expected %d or more items", *s.MinItems)
	}
	_, err := v.decoder.ReadToken()
	return err
}

func (v *validator) object(s *huma.Schema) error {
	if s.Type != huma.TypeObject {
		return v.invalid("expected %s", s.Type)
	}
	v.objects++
	if v.objects > maxJSONObjects {
		return tooLargeError("%d objects", maxJSONObjects-1)
	}
	if _, err := v.decoder.ReadToken(); err != nil {
		return err
	}
	seen := map[string]bool{}
	for v.decoder.PeekKind() != '}' {
		if err := v.member(s, seen); err != nil {
			return err
		}
	}
	for _, name := range s.Required {
		if !seen[name] {
			v.path.Push(name)
			return v.invalid("it is required")
		}
	}
	_, err := v.decoder.ReadToken()
	return err
}

// member checks an object's next key and value, and adds the key to seen.
func (v *validator) member(object *huma.Schema, seen map[string]bool) error {
	token, err := v.decoder.ReadToken()
	if err != nil {
		return err
	}
	key := token.String()
	v.path.Push(fmt.Sprintf("%.100s", key))
	defer v.path.Pop()

	name, schema := property(object, key)
	if schema == nil {
		return v.invalid("unexpected property")
	}
	if seen[name] {
		return params.RepeatedError(v.path.String())
	}
	seen[name] = true
	optional := object.Properties[name] != nil && !slices.Contains(object.Required, name)
	if optional && v.decoder.PeekKind() == 'n' { // Any optional field may be null.
		return v.decoder.SkipValue()
	}
	return v.value(schema)
}

// property finds a key's schema as encoding/json finds its field: it ignores case for a struct, but not for a map.
func property(object *huma.Schema, key string) (name string, _ *huma.Schema) {
	if s, exact := object.Properties[key]; exact {
		return key, s
	}
	for name, s := range object.Properties {
		if strings.EqualFold(name, key) {
			return name, s
		}
	}
	entries, _ := object.AdditionalProperties.(*huma.Schema)
	return key, entries
}

// invalid returns a problem that names the current value's field.
func (v *validator) invalid(format string, args ...any) error {
	field := v.path.String()
	location := strings.TrimSuffix("body."+field, ".")
	return problem.Invalid(field, "request_invalid", "%s: %s", location, fmt.Sprintf(format, args...))
}

func (v *validator) tooManyItems(limit int) error {
	if v.path.String() == "links" {
		return problem.Invalid("links", "batch_too_large", "the batch has too many links; the limit is %d", limit)
	}
	return v.invalid("expected at most %d items", limit)
}

func tooLargeError(what string, limit int) error {
	return problem.New(http.StatusRequestEntityTooLarge, "request_too_large",
		"the body has over %s; send it in parts", fmt.Sprintf(what, limit))
}
