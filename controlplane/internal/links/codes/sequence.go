package codes

import (
	"context"
	"database/sql"
	"fmt"
	"sync"

	"github.com/edgelink/edgelink/controlplane/internal/db"
)

// segmentSize is how many numbers a control plane leases at a time. The numbers that it has not
// used when it stops are never used.
const segmentSize = 10_000

// sequence takes numbers from a counter, and hides their order with a [permutation]. Each format has its
// own counter, so that long codes do not use up the short ones.
type sequence struct {
	db *db.DB

	mu       sync.Mutex
	counters map[string]*counter
}

type counter struct {
	shuffle   permutation
	next, end int64
}

func (s *sequence) code(ctx context.Context, _ Request, f format) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.counters[f.name]
	if c == nil {
		secret, err := ensureSecret(ctx, s.db, f.name)
		if err != nil {
			return "", err
		}
		c = &counter{shuffle: newPermutation(secret, f)}
		s.counters[f.name] = c
	}
	if c.next == c.end {
		start, err := s.lease(ctx, f.name)
		if err != nil {
			return "", fmt.Errorf("lease codes: %w", err)
		}
		c.next = start
		c.end = start + segmentSize
	}
	c.next++
	return c.shuffle.code(uint64(c.next - 1)), nil
}

// lease reserves the next segment of a counter, and returns its first number.
func (s *sequence) lease(ctx context.Context, name string) (start int64, err error) {
	err = s.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		query := `SELECT next_number FROM code_counters WHERE name = ?` + s.db.ForUpdate()
		if err := tx.QueryRowContext(ctx, query, name).Scan(&start); err != nil {
			return err
		}
		const advance = `UPDATE code_counters SET next_number = ? WHERE name = ?`
		_, err := tx.ExecContext(ctx, advance, start+segmentSize, name)
		return err
	})
	return start, err
}

// Skip leaves out the next n numbers of every sequence.
func Skip(ctx context.Context, tx *sql.Tx, n int64) error {
	_, err := tx.ExecContext(ctx, `UPDATE code_counters SET next_number = next_number + ?`, n)
	return err
}
