package links

import (
	"context"
	"sync/atomic"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/registry"
	"github.com/edgelink/edgelink/controlplane/internal/links/codes"
	"github.com/edgelink/edgelink/internal/link"
)

// Store reads and writes links.
type Store struct {
	createdCount atomic.Int64
	db           *db.DB
	changes      *changelog.Log
	receipts     *receipts.Issuer
	registry     *registry.Registry
	codes        *codes.Generator
	enforcer     Enforcer
	schemes      func(context.Context) ([]string, error)
	// domains holds the domains as the last commit read them. Codes are generated from it outside the log's lock.
	domains atomic.Pointer[link.Domains]

	// urgent and bulk are the two queues of the group commit, and bulkSlots is the semaphore for bulk writes.
	urgent, bulk chan *request
	bulkSlots    chan struct{}
	stopped      chan struct{}
}

// A Config has the dependencies of a [Store]. All are required.
type Config struct {
	DB       *db.DB
	Changes  *changelog.Log
	Receipts *receipts.Issuer
	Registry *registry.Registry
	Codes    *codes.Generator
	Enforcer Enforcer
	// Schemes returns the schemes that are allowed in destinations besides http and https.
	Schemes func(context.Context) ([]string, error)
}

// New returns a store, which accepts writes while [Store.Run] runs.
func New(cfg Config) *Store {
	s := &Store{
		db:        cfg.DB,
		changes:   cfg.Changes,
		receipts:  cfg.Receipts,
		registry:  cfg.Registry,
		codes:     cfg.Codes,
		enforcer:  cfg.Enforcer,
		schemes:   cfg.Schemes,
		urgent:    make(chan *request, maxQueued),
		bulk:      make(chan *request, maxBulkWrites),
		bulkSlots: make(chan struct{}, maxBulkWrites),
		stopped:   make(chan struct{}),
	}
	s.domains.Store(new(link.Domains))
	return s
}
