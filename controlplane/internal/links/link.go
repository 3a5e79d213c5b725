// Package links owns the links: the one path by which they are written, and the
// one filter by which they are found.
package links

import (
	"net/http"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/changes"
	"github.com/edgelink/edgelink/controlplane/internal/codes"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// A Link is all that the control plane knows about a short link. Times are in
// Unix milliseconds.
type Link struct {
	ID        int64
	Workspace int64
	Domain    link.Domain
	Code      string
	// Custom is true if the owner chose the code.
	Custom bool
	URL    string
	Title  string
	// Tags are sorted, and each is there once.
	Tags           []string
	ExpiresAt      int64
	Disabled       bool
	DisabledReason string
	CreatedAt      int64
	UpdatedAt      int64
	// Clicks and Bots are the totals of its statistics.
	Clicks, Bots int64

	deletedSeq int64
}

// State says whether the link redirects at the given time.
func (l Link) State(now time.Time) link.State { return l.record().State(now) }

func (l Link) key() link.Key { return link.Key{Domain: l.Domain.ID, Code: l.Code} }

// record returns the part of the link that edges need.
func (l Link) record() link.Record {
	if l.deletedSeq != 0 {
		return link.Record{Key: l.key()}
	}
	return link.Record{Key: l.key(), ID: l.ID, URL: l.URL, ExpiresAt: l.ExpiresAt, Disabled: l.Disabled}
}

// NotFound is the answer for a link that is not there, or not the actor's.
func NotFound() error {
	return problem.New(http.StatusNotFound, "link_not_found", "no link has this id")
}

// Store reads and writes links.
type Store struct {
	db      *db.DB
	changes *changes.Log
	codes   *codes.Sequence
	schemes []string

	urgent, bulk chan *request
	bulkTurns    chan struct{}
	stopped      chan struct{}
}

// New returns a store, which writes while [Store.Run] runs. Destinations may
// have the given schemes besides http and https.
func New(d *db.DB, changeLog *changes.Log, sequence *codes.Sequence, schemes []string) *Store {
	return &Store{
		db: d, changes: changeLog, codes: sequence, schemes: schemes,
		urgent:    make(chan *request, maxQueued),
		bulk:      make(chan *request, bulkAtOnce),
		bulkTurns: make(chan struct{}, bulkAtOnce),
		stopped:   make(chan struct{}),
	}
}
