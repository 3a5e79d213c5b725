package cases

import (
	"context"
)

// PropagateStep lets a test take one step from a copy of a case that may be out of date.
func (s *Store) PropagateStep(ctx context.Context, c Record) error { return s.propagateStep(ctx, c) }

const MaxDecisions = maxDecisions
