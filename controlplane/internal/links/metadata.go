package links

import (
	"encoding/json"
	"unicode/utf8"

	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
)

const maxMetadataBytes = 4 << 10

// Metadata is a JSON object that another program keeps with a link. Its values are not decoded, so that a large number
// keeps its digits.
type Metadata map[string]json.RawMessage

// cleanMetadata puts the metadata into the form in which it is read back, so that a repeated write is no change.
func (c *validatedOp) cleanMetadata() error {
	given := c.Metadata.Value
	c.Metadata.Value = nil
	if len(given) == 0 {
		return nil
	}
	text := plainjson.Encode(given)
	if len(text) > maxMetadataBytes {
		return problem.Invalid("metadata", "metadata_too_long",
			"the metadata has %d bytes as JSON; the limit is %d", len(text), maxMetadataBytes)
	}
	if !utf8.Valid(text) {
		return problem.Invalid("metadata", "metadata_invalid", "the %s field is not UTF-8", "metadata")
	}
	return json.Unmarshal(text, &c.Metadata.Value)
}
