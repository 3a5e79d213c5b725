package wire

import "time"

// HeartbeatInterval is how often an idle edge sends a heartbeat.
const HeartbeatInterval = 500 * time.Millisecond

// A Heartbeat tells the control planes that an edge is alive, and acknowledges the changes that it has applied.
type Heartbeat struct {
	Edge string `json:"edge"`
	Name string `json:"name"`
	// Run is random, and changes when the agent starts. Number counts the heartbeats of a run, because they may
	// overtake one another on their way from a joined edge. The first release sends neither.
	Run    int64 `json:"run,omitempty"`
	Number int64 `json:"number,omitempty"`
	// Joined is set by the gateway. RoundTrip is the time for which such an edge waits for the gateway's responses.
	Joined    bool          `json:"joined,omitempty"`
	RoundTrip time.Duration `json:"round_trip,omitempty"`
	// Version is the highest format [Version] that the edge can read, and Release is its software's release.
	Version int    `json:"v"`
	Release string `json:"software"`
	// MaxDBConnections is the most connections that the edge opens to the database.
	MaxDBConnections int `json:"connections"`
	// Time is when the heartbeat was sent, by the edge's clock.
	Time time.Time `json:"time"`
	// MaxStale is how long the edge keeps serving while it cannot confirm that it is up to date.
	MaxStale time.Duration `json:"max_stale"`
	// Features is the [link.KnownFeatures] of the edge. The first release sends none.
	Features []string `json:"features,omitempty"`
	// HasGeoDB says whether the edge has a geolocation database. The first release leaves it nil.
	HasGeoDB *bool `json:"locates,omitempty"`
	// Position is the acknowledgement: every tier of the edge reflects all changes up to this position.
	Position
	// Lost is a position that the edge has seen, and that the database no longer has.
	Lost Position `json:"lost,omitzero"`
	// Join asks to add the edge to the registry, and Leave asks to remove it.
	Join  bool `json:"join,omitempty"`
	Leave bool `json:"leave,omitempty"`
	// Shipping describes the delivery of the edge's clicks to the control planes.
	Shipping ShippingStats `json:"clicks"`
	// TierCounts counts the answers since the agent started.
	TierCounts TierCounts `json:"answers"`
	// Store is the zero value for the first release, which has no link store.
	Store StoreStats `json:"store,omitzero"`
}

// StoreStats describes an edge's link store.
type StoreStats struct {
	State string `json:"state" enum:"loading,complete,full,unavailable" doc:"A full store lacks the links that do not fit. An unavailable one cannot use its disk."`
	Links int    `json:"links"`
	Bytes int64  `json:"bytes"`
}

// Precedes reports whether the same agent has sent the heartbeat before another.
func (h Heartbeat) Precedes(other Heartbeat) bool {
	return h.Run == other.Run && h.Number < other.Number
}

// ShippingStats describes the delivery of an edge's clicks. The counts begin when the edge's agent starts.
type ShippingStats struct {
	BacklogBytes    int64 `json:"click_backlog_bytes" doc:"The bytes of the edge's access log whose clicks are not yet counted."`
	Dropped         int64 `json:"clicks_dropped" doc:"Clicks lost to a full spool or disk since the agent started."`
	UnreadableLines int64 `json:"log_lines_unreadable" doc:"Lines of the access log that were skipped since the agent started."`

	// ErasedSeq is nil for an edge of a release without erasures.
	ErasedSeq *int64 `json:"erased_seq,omitempty" doc:"The receipt of the last erasure whose text the edge has removed from its files."`

	DiskFull       bool   `json:"disk_full" doc:"Whether the edge cannot write its access log, so that clicks are being lost."`
	UntrustedProxy string `json:"unnamed_proxy,omitempty" doc:"The address of a proxy that has forwarded requests in the last hour, but is missing from the edge's --trusted-proxy."`
}
