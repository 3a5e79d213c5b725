package wire

import (
	"regexp"

	"github.com/edgelink/edgelink/internal/link"
)

// TierCounts counts an edge's answers by the tier that supplied them.
type TierCounts struct {
	Hot      int64 `json:"hot"`
	Cache    int64 `json:"cache"`
	Memory   int64 `json:"memory"`
	Store    int64 `json:"store"`
	Bloom    int64 `json:"bloom"`
	Redis    int64 `json:"redis"`
	Database int64 `json:"db"`
}

// Total returns the sum over all tiers.
func (a TierCounts) Total() int64 {
	return a.Hot + a.Cache + a.Memory + a.Store + a.Bloom + a.Redis + a.Database
}

// Sub returns the increase since the earlier counts b.
func (a TierCounts) Sub(b TierCounts) TierCounts {
	return TierCounts{
		Hot:      a.Hot - b.Hot,
		Cache:    a.Cache - b.Cache,
		Memory:   a.Memory - b.Memory,
		Store:    a.Store - b.Store,
		Bloom:    a.Bloom - b.Bloom,
		Redis:    a.Redis - b.Redis,
		Database: a.Database - b.Database,
	}
}

// InspectSubject carries a [link.Key] from a control plane to all edges. Each replies
// with its [TierContents].
const InspectSubject = "edgelink.v1.inspect"

// InspectInboxSuffix ends the subject on which a control plane awaits the replies on [InspectSubject].
const InspectInboxSuffix = ".inspect"

var inspectInbox = regexp.MustCompile(`^_INBOX\.\w{1,64}` + regexp.QuoteMeta(InspectInboxSuffix) + `$`)

// IsInspectInbox reports whether a subject can be for nothing but replies on [InspectSubject].
func IsInspectInbox(subject string) bool { return inspectInbox.MatchString(subject) }

// TierContents describes what each tier of an edge holds for one key.
type TierContents struct {
	Edge     string `json:"edge"`
	HasNginx bool   `json:"nginx,omitempty"`
	// LuaTarget and CacheTarget are the destinations that nginx would serve by itself, from Lua and from proxy_cache.
	LuaTarget   string `json:"lua,omitempty"`
	CacheTarget string `json:"cache,omitempty"`
	// Stored is the record in the link store, and Memory is the record in the agent's cache.
	Stored           *link.Record `json:"saved,omitempty"`
	Memory           *link.Record `json:"memory,omitempty"`
	ExcludedByFilter bool         `json:"excluded,omitempty"`
	Error            string       `json:"error,omitempty"`
}
