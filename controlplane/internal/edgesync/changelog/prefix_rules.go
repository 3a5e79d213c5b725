package changelog

import "github.com/edgelink/edgelink/internal/wire"

// AppendPrefixRulesChanged has the edges read the table prefix_rules again.
func (tx *Tx) AppendPrefixRulesChanged() { tx.append(wire.Change{Kind: wire.PrefixRulesChanged}) }
