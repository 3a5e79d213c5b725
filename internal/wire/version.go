package wire

import (
	"encoding/json"
	"fmt"
	"runtime/debug"
)

// Version is that of changes and records. A reader passes over fields and kinds that it
// does not know, so it goes up only for one that would make an older edge answer wrongly.
// Such an edge then stops following, and so confirms nothing.
const Version = 1

// Software returns the release that this program is of.
func Software() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		return build.Main.Version
	}
	return "unknown"
}

// DecodeBatch reads a message on [ChangesSubject], or a row of the log.
func DecodeBatch(data []byte) (b Batch, _ error) {
	err := json.Unmarshal(data, &b)
	if b.Version > Version {
		return Batch{}, fmt.Errorf("the changes are of version %d, and this program reads up to %d; upgrade it", b.Version, Version)
	}
	if err != nil {
		return Batch{}, fmt.Errorf("decode a batch of changes: %w", err)
	}
	for _, c := range b.Changes {
		if (c.Kind == LinkAdded || c.Kind == LinkChanged) && c.Link == nil || c.Kind == SettingsChanged && c.Settings == nil {
			return Batch{}, fmt.Errorf("change %d, of the kind %s, is empty", c.Seq, c.Kind)
		}
	}
	return b, nil
}
