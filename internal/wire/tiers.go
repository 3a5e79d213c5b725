package wire

import "github.com/edgelink/edgelink/internal/link"

// Answers counts an edge's answers by the tier that had them.
type Answers struct {
	Hot      int64 `json:"hot"`
	Cache    int64 `json:"cache"`
	Memory   int64 `json:"memory"`
	Bloom    int64 `json:"bloom"`
	Redis    int64 `json:"redis"`
	Database int64 `json:"db"`
}

// Total returns the sum over all tiers.
func (a Answers) Total() int64 { return a.Hot + a.Cache + a.Memory + a.Bloom + a.Redis + a.Database }

// Since returns those that have come after an earlier count.
func (a Answers) Since(b Answers) Answers {
	return Answers{a.Hot - b.Hot, a.Cache - b.Cache, a.Memory - b.Memory, a.Bloom - b.Bloom, a.Redis - b.Redis, a.Database - b.Database}
}

// InspectSubject carries a [link.Key] from a control plane to all edges. Each replies
// with its [Holding].
const InspectSubject = "edgelink.v1.inspect"

// A Holding is what an edge's tiers have of one key.
type Holding struct {
	Edge  string `json:"edge"`
	Nginx bool   `json:"nginx,omitempty"`
	// Lua and Cache are the targets that nginx would give by itself.
	Lua   string `json:"lua,omitempty"`
	Cache string `json:"cache,omitempty"`
	// Saved is from the hot set, and Memory from the agent's cache.
	Saved    *link.Record `json:"saved,omitempty"`
	Memory   *link.Record `json:"memory,omitempty"`
	Excluded bool         `json:"excluded,omitempty"`
	Error    string       `json:"error,omitempty"`
}
