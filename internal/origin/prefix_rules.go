package origin

import (
	"context"
	"fmt"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// ReadPrefixRules returns the rules that forwarded paths are checked against.
func ReadPrefixRules(ctx context.Context, q sqlscan.Querier) (link.PrefixRules, error) {
	type rule struct {
		isTakedown bool
		pattern    link.Pattern
		effect     link.ModerationState
	}
	rules := link.PrefixRules{
		Takedowns: map[link.Pattern]link.ModerationState{},
		Listed:    map[link.Pattern]link.ModerationState{},
	}
	columns := func(r *rule) []any { return []any{&r.isTakedown, (*string)(&r.pattern), (*int8)(&r.effect)} }
	collect := func(r rule) error {
		if r.isTakedown {
			rules.Takedowns[r.pattern] = max(rules.Takedowns[r.pattern], r.effect)
		} else {
			rules.Listed[r.pattern] = r.effect
		}
		return nil
	}
	err := sqlscan.Each(ctx, q, columns, collect, `SELECT is_takedown, pattern, effect FROM prefix_rules`)
	if err != nil {
		return link.PrefixRules{}, fmt.Errorf("read the prefix rules: %w", err)
	}
	return rules, nil
}
