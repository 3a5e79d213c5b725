package origin

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

// A ClickLog records which byte ranges of an access log have been counted.
type ClickLog struct {
	Applied wire.Ranges `json:"applied"`
	// Probe is the highest [wire.ClickBatch.Probe] that the aggregator has received.
	Probe int64 `json:"probe"`
}

// ReadClickLog returns the state of an access log. An unknown log has the zero state.
func ReadClickLog(ctx context.Context, q sqlscan.Querier, id string) (l ClickLog, err error) {
	var applied []byte
	rows, err := sqlscan.Select(ctx, q, func(l *ClickLog) []any { return []any{&applied, &l.Probe} },
		`SELECT applied, probe FROM click_logs WHERE id = ?`, id)
	if err == nil && len(rows) > 0 {
		l = rows[0]
		err = json.Unmarshal(applied, &l.Applied)
	}
	if err != nil {
		return ClickLog{}, fmt.Errorf("read how far clicks are counted: %w", err)
	}
	return l, nil
}

// ReadVisitorKey returns the key with which all edges hash their visitors.
func ReadVisitorKey(ctx context.Context, q sqlscan.Querier) (key []byte, err error) {
	if err := q.QueryRowContext(ctx, `SELECT visitor_key FROM edge_settings WHERE id = 1`).Scan(&key); err != nil {
		return nil, fmt.Errorf("read the key for visitors: %w", err)
	}
	return key, nil
}

// ReadSettings returns the settings that all edges share.
func ReadSettings(ctx context.Context, q sqlscan.Querier) (s wire.Settings, err error) {
	if err := q.QueryRowContext(ctx, `SELECT body FROM edge_settings WHERE id = 1`).Scan(sqlscan.JSON(&s)); err != nil {
		return s, fmt.Errorf("read the settings of edges: %w", err)
	}
	return s, nil
}
