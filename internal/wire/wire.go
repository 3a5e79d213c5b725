// Package wire defines the messages between control planes and edges, and their NATS subjects: changes,
// heartbeats, Bloom filter snapshots, clicks and abuse reports. The formats are versioned, so that the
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
	// ClickGrantSubject carries the [ClickGrant] that an edge requests to one control plane. The reply has
	// the clicks that were granted, and is empty if the control plane could not reach the counters.
	ClickGrantSubject = "edgelink.v1.spend"
)

// A ClickGrant maps the ids of links with a click limit to the numbers of clicks that are requested or granted.
type ClickGrant map[int64]int64

// MaxClickGrant is the most clicks that an edge requests at once.
const MaxClickGrant = 16_384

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
	// PrefixRulesChanged is empty. It says that the [link.PrefixRules] in the database have changed.
	PrefixRulesChanged Kind = "prefix_rules.changed"
	// Deferred is an empty change. It provides a receipt for work that later changes will carry out.
	Deferred Kind = "deferred"
)

// A Change is one entry of the change log.
type Change struct {
	Seq  int64        `json:"seq"`
	Kind Kind         `json:"kind"`
	Link *link.Record `json:"link,omitempty"`
	// Retagged lists the tags that a changed link has gained or lost.
	Retagged []string     `json:"retagged,omitempty"`
	Domains  link.Domains `json:"domains,omitempty"`
	Settings *Settings    `json:"settings,omitempty"`
	Bans     link.Bans    `json:"bans,omitempty"`
}

// MaxBatch is the maximum number of changes in a batch.
const MaxBatch = 1000

// A Batch is a run of consecutive changes. It is sent as one NATS message, and stored as one row of the change log.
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
