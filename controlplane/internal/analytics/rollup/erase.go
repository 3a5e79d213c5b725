package rollup

import (
	"slices"
)

// ForgetTargets moves the clicks of all targets to the unknown target. No count changes.
func (r *Rollup) ForgetTargets() {
	isTarget := func(e entry) bool { return r.interner.terms[e.term].dimension == Target }
	for i, e := range r.entries {
		if isTarget(e) {
			r.entries[i].term = r.interner.intern(Target, "")
		}
	}
	r.decrements = slices.DeleteFunc(r.decrements, isTarget)
	r.compacted = 0
}
