package nginx

// The room that proxy_cache needs is more than can go between two looks.
const (
	minFreeBytes = 64 << 20
	minFreeFiles = 10_000
)

// CanCache reports whether proxy_cache may be offered an answer. If nginx cannot
// write one to the disk, it hangs up on the visitor.
func (p *Process) CanCache() bool { return p.roomy.Load() }
