package wire

import (
	"encoding/json"
	"errors"
	"fmt"
)

// Version is the format version of changes and records. A reader ignores the fields and
// kinds that it does not know, except in a link's behaviour and in a ban. So the version
// goes up only for another addition that would make an older edge answer wrongly. Such an
// edge then stops following the log, and confirms nothing.
const Version = 1

// DecodeBatch decodes a message on [ChangesSubject], or a row of the change log.
func DecodeBatch(data []byte) (Batch, error) {
	var b Batch
	err := json.Unmarshal(data, &b)
	if b.Version > Version {
		return Batch{}, fmt.Errorf(
			"the changes are of version %d, and this program reads up to %d; upgrade it", b.Version, Version)
	}
	if err != nil {
		return Batch{}, fmt.Errorf("decode a batch of changes: %w", err)
	}
	if len(b.Changes) == 0 {
		return Batch{}, errors.New("a batch of changes is empty")
	}
	for _, c := range b.Changes {
		lacksLink := (c.Kind == LinkAdded || c.Kind == LinkChanged) && c.Link == nil
		lacksSettings := c.Kind == SettingsChanged && c.Settings == nil
		if lacksLink || lacksSettings {
			return Batch{}, fmt.Errorf("change %d, of the kind %s, is empty", c.Seq, c.Kind)
		}
	}
	return b, nil
}
