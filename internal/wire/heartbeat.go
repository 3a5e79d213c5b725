package wire

import "time"

// HeartbeatInterval is how often an edge reports when nothing happens.
const HeartbeatInterval = 500 * time.Millisecond

// A Heartbeat is an edge's sign of life and its acknowledgement.
type Heartbeat struct {
	Edge string `json:"edge"`
	Name string `json:"name"`
	// Version is the highest that the edge reads, and Software its release.
	Version int    `json:"v"`
	Release string `json:"software"`
	// MaxDBConnections is the most that it opens to the database.
	MaxDBConnections int `json:"connections"`
	// Time is by its own clock.
	Time time.Time `json:"time"`
	// MaxStale is how long the edge serves without being current.
	MaxStale time.Duration `json:"max_stale"`
	// Features is the [link.KnownFeatures] of the edge. The first release sends none.
	Features []string `json:"features,omitempty"`
	// HasGeoDB says whether the edge has a database of places. The first release does not say.
	HasGeoDB *bool `json:"locates,omitempty"`
	// Position is the acknowledgement: no tier answers as it did before that change.
	Position
	// Lost is a position that the edge has seen, and that the database no longer has.
	Lost Position `json:"lost,omitzero"`
	// Join asks for a place in the register, and Leave gives it up.
	Join  bool `json:"join,omitempty"`
	Leave bool `json:"leave,omitempty"`
	// Shipping is how shipping stands.
	Shipping ShippingStats `json:"clicks"`
	// TierCounts is counted since the agent's start.
	TierCounts TierCounts `json:"answers"`
}

// ShippingStats describes an edge's clicks. Counts are since its agent's start.
type ShippingStats struct {
	BacklogBytes    int64 `json:"click_backlog_bytes" doc:"How much of its access log is not yet counted."`
	Dropped         int64 `json:"clicks_dropped" doc:"Clicks lost to a full spool or disk since the agent started."`
	UnreadableLines int64 `json:"log_lines_unreadable" doc:"Lines of the access log that were skipped since the agent started."`

	DiskFull       bool   `json:"disk_full" doc:"Whether its access log cannot be written, so that clicks are being lost."`
	UntrustedProxy string `json:"unnamed_proxy,omitempty" doc:"A proxy of the last hour that its --trusted-proxy lacks."`
}
