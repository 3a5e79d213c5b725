package wire

import "github.com/edgelink/edgelink/internal/link"

// TierCounts counts an edge's answers by the tier that had them.
type TierCounts struct {
	Hot      int64 `json:"hot"`
	Cache    int64 `json:"cache"`
	Memory   int64 `json:"memory"`
	Bloom    int64 `json:"bloom"`
	Redis    int64 `json:"redis"`
	Database int64 `json:"db"`
}

// Total returns the sum over all tiers.
func (a TierCounts) Total() int64 { return a.Hot + a.Cache + a.Memory + a.Bloom + a.Redis + a.Database }

// Sub returns those that have come after an earlier count.
func (a TierCounts) Sub(b TierCounts) TierCounts {
	return TierCounts{
		a.Hot - b.Hot,
		a.Cache - b.Cache,
		a.Memory - b.Memory,
		a.Bloom - b.Bloom,
		a.Redis - b.Redis,
		a.Database - b.Database,
	}
}

// InspectSubject carries a [link.Key] from a control plane to all edges. Each replies
// with its [TierContents].
const InspectSubject = "edgelink.v1.inspect"

// A TierContents is what an edge's tiers have of one key.
type TierContents struct {
	Edge     string `json:"edge"`
	HasNginx bool   `json:"nginx,omitempty"`
	// LuaTarget and Cache are the targets that nginx would give by itself.
	LuaTarget   string `json:"lua,omitempty"`
	CacheTarget string `json:"cache,omitempty"`
	// HotSet is from the hot set, and Memory from the agent's cache.
	HotSet           *link.Record `json:"saved,omitempty"`
	Memory           *link.Record `json:"memory,omitempty"`
	ExcludedByFilter bool         `json:"excluded,omitempty"`
	Error            string       `json:"error,omitempty"`
}
