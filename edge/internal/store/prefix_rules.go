package store

import (
	"os"

	"github.com/google/renameio/v2"

	"github.com/edgelink/edgelink/internal/link"
)

const prefixRulesFileName = "prefix-rules"

// PrefixRules is the saved rules for forwarded paths. They have their own file, which no takedown waits for, because
// there may be tens of thousands.
type PrefixRules struct {
	Epoch string `json:"epoch"`
	// Seq is the [State.PrefixRulesSeq] at which the rules were read. They are outdated if the state has another.
	Seq int64 `json:"seq"`
	link.PrefixRules
}

// SavePrefixRules replaces the saved rules.
func (s *Store) SavePrefixRules(rules PrefixRules) error {
	return renameio.WriteFile(s.path(prefixRulesFileName), encodeLine(rules), 0o600, renameio.WithTempDir(s.cfg.Dir))
}

// readPrefixRules returns nil if the file is missing or damaged. The rules are then read from the origin again.
func (s *Store) readPrefixRules() *PrefixRules {
	var rules PrefixRules
	text, err := os.ReadFile(s.path(prefixRulesFileName))
	if err != nil || decodeLine(text, &rules) != nil {
		return nil
	}
	return &rules
}
