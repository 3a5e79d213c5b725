package nginx

// proxy_cache is used only with this much free space, which is more than can be used up between two checks.
const (
	minFreeBytes = 64 << 20
	minFreeFiles = 10_000
)

// CanCache reports whether proxy_cache may be offered an answer. If nginx cannot write an entry to the disk, it closes
// the visitor's connection.
func (p *Process) CanCache() bool { return p.hasDiskSpace.Load() }
