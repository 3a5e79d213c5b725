// Package wire holds what control planes and edges say to each other: changes,
// edges' reports, filter snapshots and clicks. Each has a version, so that the
// programs can be upgraded one by one; see [Version].
package wire

import (
	"time"

	"github.com/edgelink/edgelink/internal/link"
)

// NATS subjects.
const (
	// ChangesSubject carries a [Batch] from a control plane to all edges.
	ChangesSubject = "edgelink.v1.changes"
	// HeartbeatsSubject carries a [Heartbeat] from an edge to all control planes.
	HeartbeatsSubject = "edgelink.v1.reports"
	// ClicksSubject carries a [ClickBatch] from an edge into JetStream.
	ClicksSubject = "edgelink.v1.clicks"
	// ClickGrantSubject carries an [ClickGrant] that an edge wants to one control plane.
	// The reply is what it gets, or empty if the count could not be reached.
	ClickGrantSubject = "edgelink.v1.spend"
)

// An ClickGrant is numbers of clicks, by link.
type ClickGrant map[int64]int64

// ClickGrantTimeout is how long an edge waits for a reply on [ClickGrantSubject].
const ClickGrantTimeout = 2 * time.Second

// Kind is the type of a change.
type Kind string

// The kinds of change.
const (
	// LinkAdded is a link whose key was never used before, so that no cache
	// anywhere can hold an older value for it.
	LinkAdded Kind = "link.added"
	// LinkChanged is any other write of a link, deletion included.
	LinkChanged Kind = "link.changed"
	// DomainsChanged carries the whole new list of domains.
	DomainsChanged Kind = "domains.changed"
	// SettingsChanged carries the whole new [Settings].
	SettingsChanged Kind = "settings.changed"
	// BansChanged carries the whole new list of bans.
	BansChanged Kind = "bans.changed"
	// Deferred carries nothing. It gives a receipt to work that later changes do.
	Deferred Kind = "deferred"
)

// A Change is one entry of the change log.
type Change struct {
	Seq  int64        `json:"seq"`
	Kind Kind         `json:"kind"`
	Link *link.Record `json:"link,omitempty"`
	// Retagged is the tags that a changed link has gained or lost.
	Retagged []string     `json:"retagged,omitempty"`
	Domains  link.Domains `json:"domains,omitempty"`
	Settings *Settings    `json:"settings,omitempty"`
	Bans     link.Bans    `json:"bans,omitempty"`
}

// MaxBatch is the most changes in a batch.
const MaxBatch = 1000

// A Batch is a run of consecutive changes: a NATS message, and a row of the log.
type Batch struct {
	Version int    `json:"v"`
	Epoch   string `json:"epoch"`
	// ID is random, and Parent is the id of the batch before this one. Zero means unknown.
	ID      int64    `json:"id,omitempty"`
	Parent  int64    `json:"parent,omitempty"`
	Changes []Change `json:"changes"`
}

// Start returns the position that the batch follows.
func (b Batch) Start() Position {
	return Position{Epoch: b.Epoch, Seq: b.Changes[0].Seq - 1, BatchID: b.Parent}
}

// End returns the position after the batch's last change.
func (b Batch) End() Position {
	return Position{Epoch: b.Epoch, Seq: b.Changes[len(b.Changes)-1].Seq, BatchID: b.ID}
}
