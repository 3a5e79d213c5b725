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

// A snowflake is 41 bits of milliseconds since 2025, a worker id and a count.
const (
	// Regions is how many there can be. Each has its own range of worker ids.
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
// No clock is trusted. A worker's own never goes back, it uses only times that it
// has reserved in the database, and the next holder of its id begins after those.
type snowflake struct {
	db     *db.DB
	region int
	holder string
	now    func() time.Time

	mu     sync.Mutex
	worker int64
	// tick is the next millisecond and count, as one number.
	tick, reservedTo int64
}

func newSnowflake(d *db.DB, region int) *snowflake {
	return &snowflake{db: d, region: region, holder: rand.Text(), now: time.Now}
}

func (s *snowflake) code(ctx context.Context, _ Wish, f format) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tick = max(s.tick, (s.now().UnixMilli()-epochMillis)<<countBits); s.tick>>countBits >= s.reservedTo {
		if err := s.reserve(ctx); err != nil {
			return "", fmt.Errorf("lease a worker id: %w", err)
		}
	}
	millis := s.tick >> countBits
	count := s.tick & (1<<countBits - 1)
	s.tick++
	return f.write(0, uint64((millis<<workerBits|s.worker)<<countBits|count), f.length), nil
}

// reserve renews this control plane's lease, or takes one that has run out.
func (s *snowflake) reserve(ctx context.Context) error {
	type lease struct{ worker, reservedTo int64 }
	first := s.region * workersPerRegion
	got := lease{}
	err := s.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		rows := make([][]any, workersPerRegion)
		for i := range rows {
			rows[i] = []any{first + i, "", 0, 0}
		}
		// This also locks the region's rows.
		if err := s.db.Upsert(
			ctx,
			tx,
			"code_workers (id, holder, held_until, reserved_to)",
			rows,
			"holder = holder",
		); err != nil {
			return err
		}
		free, err := sqlscan.Select(
			ctx,
			tx,
			func(l *lease) []any { return []any{&l.worker, &l.reservedTo} },
			`SELECT id, reserved_to FROM code_workers WHERE id >= ? AND id < ? AND (holder = ? OR held_until < `+s.db.Now()+`)
			ORDER BY holder = ? DESC, id LIMIT 1`,
			first,
			first+workersPerRegion,
			s.holder,
			s.holder,
		)
		if err != nil {
			return err
		}
		if len(free) == 0 {
			return problem.New(
				http.StatusServiceUnavailable,
				"overloaded",
				"all %d worker ids of region %d are leased",
				workersPerRegion,
				s.region,
			)
		}
		got = lease{free[0].worker, max(free[0].reservedTo, s.tick>>countBits) + reserveMillis}
		_, err = tx.ExecContext(
			ctx,
			`UPDATE code_workers SET holder = ?, held_until = `+s.db.Now()+` + ?, reserved_to = ? WHERE id = ?`,
			s.holder,
			workerSeconds,
			got.reservedTo,
			got.worker,
		)
		return err
	})
	if err == nil {
		s.worker, s.reservedTo, s.tick = got.worker, got.reservedTo, max(
			s.tick,
			(got.reservedTo-reserveMillis)<<countBits,
		)
	}
	return err
}
