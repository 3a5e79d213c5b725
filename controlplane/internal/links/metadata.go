package links

import "encoding/json"

// Metadata is a JSON object that another program keeps with a link. Its values are not decoded, so that a large number
// keeps its digits.
type Metadata map[string]json.RawMessage
