package codes

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// A Snowflake id is 41 bits of milliseconds since 2025, a worker id, and a count within the millisecond.
const (
	// Regions is the most regions that there can be. Each has its own range of worker ids.
	Regions          = 32
	workersPerRegion = 32
	workerBits       = 10
	countBits        = 12
	epochMillis      = 1_735_689_600_000

	// A worker reserves this many milliseconds at a time, and keeps its id for
	// workerSeconds after doing so.
	reserveMillis = 10_000
	workerSeconds = 30
)

// snowflake makes codes that sort by time.
//
// No clock is trusted. A worker's time never goes back, the worker uses only milliseconds that it has
// reserved in the database, and the next holder of its id begins after those.
type snowflake struct {
	db     *db.DB
	region int
	holder string
	now    func() time.Time

	mu     sync.Mutex
	worker int64
	// tick is the next millisecond and count, as one number.
	tick int64
	// reservedTo is the first millisecond that this worker has not reserved.
	reservedTo int64
}

func newSnowflake(d *db.DB, region int) *snowflake {
	return &snowflake{db: d, region: region, holder: rand.Text(), now: time.Now}
}

func (s *snowflake) code(ctx context.Context, _ Request, f format) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tick = max(s.tick, (s.now().UnixMilli()-epochMillis)<<countBits)
	if s.tick>>countBits >= s.reservedTo {
		if err := s.reserve(ctx); err != nil {
			return "", fmt.Errorf("lease a worker id: %w", err)
		}
	}
	millis := s.tick >> countBits
	count := s.tick & (1<<countBits - 1)
	s.tick++
	return f.encode(0, uint64((millis<<workerBits|s.worker)<<countBits|count), f.length), nil
}

// A workerLease is a worker id, and the millisecond up to which its holders have reserved time.
type workerLease struct{ worker, reservedTo int64 }

// reserve leases a worker id, and reserves the next reserveMillis for it.
func (s *snowflake) reserve(ctx context.Context) error {
	var lease workerLease
	err := s.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) (err error) {
		lease, err = s.lockWorker(ctx, tx)
		if err != nil {
			return err
		}
		lease.reservedTo = max(lease.reservedTo, s.tick>>countBits) + reserveMillis
		update := `UPDATE code_workers SET holder = ?, held_until = ` + s.db.Now() + ` + ?, reserved_to = ?
			WHERE id = ?`
		_, err = tx.ExecContext(ctx, update, s.holder, workerSeconds, lease.reservedTo, lease.worker)
		return err
	})
	if err != nil {
		return err
	}
	s.worker = lease.worker
	s.reservedTo = lease.reservedTo
	s.tick = max(s.tick, (lease.reservedTo-reserveMillis)<<countBits)
	return nil
}

// lockWorker returns the worker id that this control plane holds, or else the lowest one whose lease has expired.
func (s *snowflake) lockWorker(ctx context.Context, tx *sql.Tx) (workerLease, error) {
	first := s.region * workersPerRegion
	rows := make([][]any, workersPerRegion)
	for i := range rows {
		rows[i] = []any{first + i, "", 0, 0}
	}
	// The upsert creates the region's rows if they are missing, and locks them.
	const table = "code_workers (id, holder, held_until, reserved_to)"
	if err := s.db.Upsert(ctx, tx, table, rows, "holder = holder"); err != nil {
		return workerLease{}, err
	}
	columns := func(l *workerLease) []any { return []any{&l.worker, &l.reservedTo} }
	query := `SELECT id, reserved_to FROM code_workers
		WHERE id >= ? AND id < ? AND (holder = ? OR held_until < ` + s.db.Now() + `)
		ORDER BY holder = ? DESC, id LIMIT 1`
	free, err := sqlscan.Select(ctx, tx, columns, query, first, first+workersPerRegion, s.holder, s.holder)
	if err != nil {
		return workerLease{}, err
	}
	if len(free) == 0 {
		return workerLease{}, problem.New(http.StatusServiceUnavailable, "overloaded",
			"all %d worker ids of region %d are leased", workersPerRegion, s.region)
	}
	return free[0], nil
}
