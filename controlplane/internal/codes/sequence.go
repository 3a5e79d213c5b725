// Package codes generates the codes of links whose owners did not choose one.
package codes

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"sync"

	"github.com/edgelink/edgelink/controlplane/internal/db"
)

// segment is how many numbers a control plane leases at a time. What it has not
// used when it stops is never used.
const segment = 10_000

// A Sequence hands out codes that no control plane has handed out before.
type Sequence struct {
	db      *db.DB
	shuffle permutation

	mu        sync.Mutex
	next, end int64
}

// Open returns the installation's sequence, whose secret the first start makes.
func Open(ctx context.Context, d *db.DB) (*Sequence, error) {
	if _, err := d.Seed(ctx, `INSERT INTO code_counter (id, secret, next_number) VALUES (1, ?, 0)`, rand.Text()); err != nil {
		return nil, fmt.Errorf("start the code counter: %w", err)
	}
	var secret string
	if err := d.QueryRowContext(ctx, `SELECT secret FROM code_counter WHERE id = 1`).Scan(&secret); err != nil {
		return nil, fmt.Errorf("read the code counter: %w", err)
	}
	shuffle, err := newPermutation(secret)
	return &Sequence{db: d, shuffle: shuffle}, err
}

// Next returns a new code. It may need a transaction of its own, so it must not
// be called inside one.
func (s *Sequence) Next(ctx context.Context) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == s.end {
		start, err := s.lease(ctx)
		if err != nil {
			return "", fmt.Errorf("lease codes: %w", err)
		}
		s.next, s.end = start, start+segment
	}
	s.next++
	return s.shuffle.code(uint64(s.next - 1)), nil
}

func (s *Sequence) lease(ctx context.Context) (start int64, err error) {
	err = s.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		if err := tx.QueryRowContext(ctx, `SELECT next_number FROM code_counter WHERE id = 1`+s.db.ForUpdate()).Scan(&start); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `UPDATE code_counter SET next_number = ? WHERE id = 1`, start+segment)
		return err
	})
	return start, err
}
