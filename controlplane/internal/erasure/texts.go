package erasure

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/erasure/redact"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// An erasure keeps the texts that it looks for in the table erasure_texts, so that it can go on after a restart when
// their source is gone. It deletes them before its last steps.

func (s *Store) saveTexts(ctx context.Context, tx *sql.Tx, erasure int64, texts []string) error {
	rows := make([][]any, len(texts))
	for i, text := range texts {
		rows[i] = []any{erasure, db.Digest(text), text}
	}
	return s.cfg.DB.Upsert(ctx, tx, "erasure_texts (erasure_id, digest, body)", rows, "digest = digest")
}

func (s *Store) readTexts(ctx context.Context, e Erasure) ([]string, error) {
	const query = `SELECT body FROM erasure_texts WHERE erasure_id = ?`
	texts, err := sqlscan.Select(ctx, s.cfg.DB, sqlscan.One[string], query, e.ID)
	if err != nil {
		return nil, fmt.Errorf("read the texts of an erasure: %w", err)
	}
	return texts, nil
}

// withTexts adapts a step that needs the texts of an erased link.
func withTexts(do func(*Store, context.Context, Erasure, redact.Texts) error) stepFunc {
	return func(s *Store, ctx context.Context, e Erasure) error {
		texts, err := s.readTexts(ctx, e)
		if err != nil {
			return err
		}
		return do(s, ctx, e, redact.NewTexts(texts))
	}
}

func (s *Store) deleteTexts(ctx context.Context, e Erasure) error {
	return s.editor.Delete(ctx, "erasure_texts", `erasure_id = ?`, e.ID)
}
