// Package jointokens decides which edges may use the gateway. It owns the tokens with which edges join, and the
// identity that each edge has from then on.
package jointokens

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/ratelimit"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

const tokenPrefix = "elj_"

// A Store keeps the tokens and the joined edges.
type Store struct {
	db      *db.DB
	changes *changelog.Log
	limiter *ratelimit.Limiter
	// adminURL is where edges reach the gateway.
	adminURL string
}

// New returns a store.
func New(d *db.DB, changes *changelog.Log, limiter *ratelimit.Limiter, adminURL string) *Store {
	return &Store{db: d, changes: changes, limiter: limiter, adminURL: adminURL}
}

// An EdgeToken lets any number of edges join.
type EdgeToken struct {
	ID        int64        `json:"id,string"`
	Name      string       `json:"name"`
	CreatedAt time.Time    `json:"created_at"`
	ExpiresAt time.Time    `json:"expires_at,omitzero"`
	RevokedAt time.Time    `json:"revoked_at,omitzero"`
	Edges     []JoinedEdge `json:"edges" nullable:"false" doc:"The edges that have joined with the token."`
	Token     string       `json:"token,omitempty" doc:"The secret. It is shown only when the token is created."`
	Command   string       `json:"command,omitempty" doc:"The command that starts an edge with the token. It is shown only when the token is created."`
}

// EdgeTokenFields describes a token to create.
type EdgeTokenFields struct {
	Name      string `json:"name" example:"Singapore"`
	ExpiresAt string `json:"expires_at,omitempty" nullable:"true" doc:"Until when edges may join with the token, as an RFC 3339 time. The edges that have joined by then stay."`
}

// Create makes a token.
func (s *Store) Create(ctx context.Context, actor accounts.Actor, f EdgeTokenFields) (t EdgeToken, err error) {
	if err := actor.Need(accounts.Administer); err != nil {
		return EdgeToken{}, err
	}
	t = EdgeToken{ID: accounts.NewID(), Edges: []JoinedEdge{}}
	t.Name, err = accounts.CleanName(f.Name)
	if err != nil {
		return EdgeToken{}, err
	}
	t.ExpiresAt, err = link.ParseTime("expires_at", f.ExpiresAt)
	if err != nil {
		return EdgeToken{}, err
	}
	if !t.ExpiresAt.IsZero() && t.ExpiresAt.Before(time.Now()) {
		return EdgeToken{}, problem.Invalid("expires_at", "expires_at_invalid", "the token would have expired already")
	}
	secret := tokenPrefix + rand.Text()
	write := func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
		t.CreatedAt = tx.Now.UTC()
		entry.Action = "edge_token.create"
		entry.Subject = fmt.Sprint("edge_token/", t.ID)
		entry.After = t
		const insert = `INSERT INTO edge_tokens (id, name, digest, created_at, expires_at, revoked_at)
			VALUES (?, ?, ?, ?, ?, 0)`
		_, err := tx.ExecContext(ctx, insert,
			t.ID, t.Name, accounts.Digest(secret), t.CreatedAt.UnixMilli(), sqlscan.Millis(t.ExpiresAt))
		return err
	}
	if _, err := audit.Commit(ctx, s.changes, actor.Who, write); err != nil {
		return EdgeToken{}, err
	}
	t.Token = secret
	t.Command = fmt.Sprintf("EDGELINK_JOIN_TOKEN=%s edgelink-edge --join %s --nginx", secret, s.adminURL)
	return t, nil
}

// List returns all tokens with their edges, the oldest first.
func (s *Store) List(ctx context.Context, actor accounts.Actor) ([]EdgeToken, error) {
	if err := actor.Need(accounts.Administer); err != nil {
		return nil, err
	}
	tokens, err := readTokens(ctx, s.db, `ORDER BY created_at, id`)
	if err != nil {
		return nil, err
	}
	edges, err := readEdges(ctx, s.db, `ORDER BY name, id`)
	if err != nil {
		return nil, err
	}
	for _, e := range edges {
		if i := slices.IndexFunc(tokens, func(t EdgeToken) bool { return t.ID == e.tokenID }); i >= 0 {
			tokens[i].Edges = append(tokens[i].Edges, e)
		}
	}
	return tokens, nil
}

// Revoke stops further edges from joining with a token. The edges that have joined stay.
func (s *Store) Revoke(ctx context.Context, actor accounts.Actor, id string) (t EdgeToken, _ error) {
	if err := actor.Need(accounts.Administer); err != nil {
		return EdgeToken{}, err
	}
	write := func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
		found, err := readTokens(ctx, tx, `WHERE id = ?`, db.ParseID(id))
		if err != nil {
			return err
		}
		if len(found) == 0 {
			return problem.New(http.StatusNotFound, "edge_token_not_found", "no join token has this id")
		}
		t = found[0]
		t.RevokedAt = cmp.Or(t.RevokedAt, tx.Now.UTC())
		entry.Action = "edge_token.revoke"
		entry.Subject = fmt.Sprint("edge_token/", t.ID)
		entry.Before = found[0]
		entry.After = t
		const update = `UPDATE edge_tokens SET revoked_at = ? WHERE id = ?`
		_, err = tx.ExecContext(ctx, update, t.RevokedAt.UnixMilli(), t.ID)
		return err
	}
	if _, err := audit.Commit(ctx, s.changes, actor.Who, write); err != nil {
		return EdgeToken{}, err
	}
	edges, err := readEdges(ctx, s.db, `WHERE token_id = ? ORDER BY name, id`, t.ID)
	t.Edges = append(t.Edges, edges...)
	return t, err
}

func readTokens(ctx context.Context, q sqlscan.Querier, clauses string, args ...any) ([]EdgeToken, error) {
	columns := func(t *EdgeToken) []any {
		t.Edges = []JoinedEdge{}
		return []any{&t.ID, &t.Name, sqlscan.Time(&t.CreatedAt), sqlscan.Time(&t.ExpiresAt), sqlscan.Time(&t.RevokedAt)}
	}
	const query = `SELECT id, name, created_at, expires_at, revoked_at FROM edge_tokens `
	tokens, err := sqlscan.Select(ctx, q, columns, query+clauses, args...)
	if err != nil {
		return nil, fmt.Errorf("read the join tokens: %w", err)
	}
	return tokens, nil
}
