package jointokens

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"
	"unicode"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/internal/gatewayapi"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/ratelimit"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

const (
	// joinsPerMinute limits the new edges of one token, and the new names of one edge.
	joinsPerMinute = 600
	maxNameBytes   = 255
	// suffixBytes is how much of its id is added to an edge's name if another edge has that name.
	suffixBytes = 8
	// forgetAfter is how long an ephemeral edge may be away and keep its identity.
	forgetAfter = 7 * 24 * time.Hour
)

var (
	errUnknown = problem.New(http.StatusUnauthorized, gatewayapi.EdgeUnknown, "this edge has not joined")
	errRevoked = problem.New(http.StatusForbidden, gatewayapi.EdgeRevoked, "this edge has been revoked")
)

// A JoinedEdge is an edge that has joined with a token.
type JoinedEdge struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	JoinedAt  time.Time `json:"joined_at"`
	RevokedAt time.Time `json:"revoked_at,omitzero"`

	tokenID int64
	// forgetAt is zero unless the edge is ephemeral.
	forgetAt time.Time
}

func readEdges(ctx context.Context, q sqlscan.Querier, clauses string, args ...any) ([]JoinedEdge, error) {
	columns := func(e *JoinedEdge) []any {
		return []any{
			&e.ID, &e.Name, &e.tokenID,
			sqlscan.Time(&e.JoinedAt), sqlscan.Time(&e.RevokedAt), sqlscan.Time(&e.forgetAt),
		}
	}
	const query = `SELECT id, name, token_id, joined_at, revoked_at, forget_at FROM joined_edges `
	edges, err := sqlscan.Select(ctx, q, columns, query+clauses, args...)
	if err != nil {
		return nil, fmt.Errorf("read the joined edges: %w", err)
	}
	return edges, nil
}

// Authenticate returns the edge with an id, which the caller has computed from a credential.
func (s *Store) Authenticate(ctx context.Context, id string) (JoinedEdge, error) {
	return authenticate(ctx, s.db, id)
}

func authenticate(ctx context.Context, q sqlscan.Querier, id string) (JoinedEdge, error) {
	found, err := readEdges(ctx, q, `WHERE id = ?`, id)
	switch {
	case err != nil:
		return JoinedEdge{}, err
	case len(found) == 0:
		return JoinedEdge{}, errUnknown
	case !found[0].RevokedAt.IsZero():
		return JoinedEdge{}, errRevoked
	}
	return found[0], nil
}

// Join admits the edge with an id, or renames it if it has been admitted before. Only a new edge needs the token.
func (s *Store) Join(ctx context.Context, id string, r gatewayapi.JoinRequest) (e JoinedEdge, _ error) {
	name := r.Name
	if name == "" || len(name) > maxNameBytes || strings.ContainsFunc(name, unicode.IsControl) {
		return e, problem.Invalid("name", "name_invalid", "an edge's name is one line of 1 to %d bytes", maxNameBytes)
	}
	// The request is checked before the log's lock is taken, so that a stranger cannot delay writes.
	e, _, err := admit(ctx, s.db, id, r.Token)
	if err == nil && !r.Ephemeral && !e.forgetAt.IsZero() {
		_, err = s.db.ExecContext(ctx, `UPDATE joined_edges SET forget_at = 0 WHERE id = ?`, id)
	}
	if err != nil || e.Name == name {
		return e, err
	}
	bucket := ratelimit.Bucket{Name: fmt.Sprint("joins ", e.tokenID), PerMinute: joinsPerMinute}
	if _, wait := s.limiter.TakeAll(ctx, 1, bucket); wait > 0 {
		return e, problem.TooManyRequests(wait, "rate_limited", "too many edges are joining with this token")
	}
	write := func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
		before, isNew, err := admit(ctx, tx, id, r.Token)
		if err != nil {
			return err
		}
		e = before
		e.Name, err = uniqueName(ctx, tx, id, name)
		if err != nil {
			return err
		}
		entry.Subject = "edge/" + id
		if !isNew {
			entry.Action = "edge.rename"
			entry.Before = before
			entry.After = e
			_, err = tx.ExecContext(ctx, `UPDATE joined_edges SET name = ? WHERE id = ?`, e.Name, id)
			return err
		}
		e.JoinedAt = tx.Now.UTC()
		entry.Action = "edge.join"
		entry.After = e
		var forgetAt time.Time
		if r.Ephemeral {
			forgetAt = tx.Now.Add(forgetAfter)
		}
		const insert = `INSERT INTO joined_edges (id, token_id, name, joined_at, revoked_at, forget_at)
			VALUES (?, ?, ?, ?, 0, ?)`
		_, err = tx.ExecContext(ctx, insert, id, e.tokenID, e.Name, e.JoinedAt.UnixMilli(), sqlscan.Millis(forgetAt))
		return err
	}
	_, err = audit.Commit(ctx, s.changes, audit.Who{Name: "gateway"}, write)
	return e, err
}

// admit returns the edge with an id or, if the token lets it join, a new one without a name.
func admit(ctx context.Context, q sqlscan.Querier, id, token string) (_ JoinedEdge, isNew bool, _ error) {
	e, err := authenticate(ctx, q, id)
	if problem.Code(err) != gatewayapi.EdgeUnknown {
		return e, false, err
	}
	// While a dump is being loaded, the edge may only seem to be unknown.
	if err := origin.CheckComplete(ctx, q); err != nil {
		return JoinedEdge{}, false, err
	}
	found, err := readTokens(ctx, q, `WHERE digest = ?`, accounts.Digest(token))
	refuse := func(reason string) error {
		return problem.New(http.StatusForbidden, gatewayapi.TokenRefused, "%s", reason)
	}
	switch {
	case err != nil:
	case token == "":
		err = refuse("this edge is not known, and has no join token")
	case len(found) == 0:
		err = refuse("the join token is not one of this installation's")
	case !found[0].RevokedAt.IsZero():
		err = refuse("the join token has been revoked")
	case !found[0].ExpiresAt.IsZero() && found[0].ExpiresAt.Before(time.Now()):
		err = refuse("the join token has expired")
	default:
		return JoinedEdge{ID: id, tokenID: found[0].ID}, true, nil
	}
	return JoinedEdge{}, false, err
}

// uniqueName returns the wanted name, with the start of the edge's id added if another edge has that name. So no edge
// can appear as another in receipts and statistics.
func uniqueName(ctx context.Context, q sqlscan.Querier, id, wanted string) (string, error) {
	const query = `SELECT EXISTS (SELECT 1 FROM joined_edges WHERE name = ? AND id <> ? AND revoked_at = 0)
		OR EXISTS (SELECT 1 FROM edges WHERE name = ? AND id <> ?)`
	var taken bool
	if err := q.QueryRowContext(ctx, query, wanted, id, wanted, id).Scan(&taken); err != nil || !taken {
		return wanted, err
	}
	shortened := strings.ToValidUTF8(wanted[:min(len(wanted), maxNameBytes-1-suffixBytes)], "")
	return shortened + "-" + id[:suffixBytes], nil
}

// Forget deletes the identity of an edge that has left for good. A revoked edge stays revoked.
func (s *Store) Forget(ctx context.Context, id string) error {
	return s.changes.WithLock(ctx, func(ctx context.Context, tx *changelog.Tx) error {
		_, err := tx.ExecContext(ctx, `DELETE FROM joined_edges WHERE id = ? AND revoked_at = 0`, id)
		return err
	})
}

// Job returns the job that deletes the identities of ephemeral edges that have vanished without leaving.
func (s *Store) Job() jobs.Job {
	return jobs.Job{Name: "forget vanished edges", Every: time.Hour, Do: func(ctx context.Context) error {
		now := time.Now()
		const renew = `UPDATE joined_edges SET forget_at = ? WHERE forget_at <> 0 AND id IN (SELECT id FROM edges)`
		if _, err := s.db.ExecContext(ctx, renew, now.Add(forgetAfter).UnixMilli()); err != nil {
			return err
		}
		const forget = `DELETE FROM joined_edges WHERE forget_at BETWEEN 1 AND ? AND revoked_at = 0`
		_, err := s.db.ExecContext(ctx, forget, now.UnixMilli())
		return err
	}}
}

// RevokeEdge shuts a joined edge out for good, and removes it from the registry so that receipts no longer wait for it.
func (s *Store) RevokeEdge(ctx context.Context, actor accounts.Actor, id string) (e JoinedEdge, _ error) {
	if err := actor.Need(accounts.Administer); err != nil {
		return JoinedEdge{}, err
	}
	write := func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
		found, err := readEdges(ctx, tx, `WHERE id = ?`, id)
		if err != nil {
			return err
		}
		if len(found) == 0 {
			return problem.New(
				http.StatusNotFound,
				"edge_not_found",
				"no edge that has joined with a token has this id",
			)
		}
		e = found[0]
		e.RevokedAt = cmp.Or(e.RevokedAt, tx.Now.UTC())
		entry.Action = "edge.revoke"
		entry.Subject = "edge/" + id
		entry.Before = found[0]
		entry.After = e
		const update = `UPDATE joined_edges SET revoked_at = ? WHERE id = ?`
		if _, err := tx.ExecContext(ctx, update, e.RevokedAt.UnixMilli(), id); err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `DELETE FROM edges WHERE id = ?`, id)
		return err
	}
	_, err := audit.Commit(ctx, s.changes, actor.Who, write)
	return e, err
}
