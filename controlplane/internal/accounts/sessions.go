package accounts

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/ratelimit"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/visitor"
)

const (
	sessionPrefix = "els_"
	sessionTTL    = 30 * 24 * time.Hour
)

// These limits count the wrong passwords in a minute. A client is identified by its IP address.
const (
	maxFailuresPerUserAndClient = 10
	maxFailuresPerClient        = 30
	maxFailuresPerUser          = 60
)

// A Session begins when a user signs in. Its token is accepted wherever a key is.
type Session struct {
	ID        int64     `json:"id,string"`
	Client    string    `json:"client" doc:"The browser and system that signed in, if they are known."`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at"`
	Token     string    `json:"token,omitempty" doc:"The token of the session. It is shown only at sign-in."`
}

// A SignIn is an attempt to get a session.
type SignIn struct {
	Email, Password string
	From            visitor.Client
	UserAgent       string
}

// SignIn starts a session. An unknown user and a wrong password get the same answer, after the same time.
func (s *Store) SignIn(ctx context.Context, in SignIn) (Session, error) {
	u, err := s.checkPassword(ctx, in)
	if err != nil {
		return Session{}, err
	}
	return s.startSession(ctx, u, in.UserAgent)
}

func (s *Store) startSession(ctx context.Context, u User, userAgent string) (Session, error) {
	software := visitor.ParseUserAgent(userAgent)
	session := Session{ID: NewID(), Client: strings.TrimSpace(software.Browser + " " + software.OS)}
	token := sessionPrefix + rand.Text()
	err := s.commit(ctx, u.actor(), func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
		// The user is read again under the lock, so that a password which has just been replaced starts no session.
		current, err := findUser(ctx, tx, u.Email)
		if err != nil {
			return err
		}
		if current.passwordHash != u.passwordHash || current.Disabled {
			return signInFailed()
		}
		session.CreatedAt = tx.Now.UTC()
		session.ExpiresAt = tx.Now.UTC().Add(sessionTTL)
		entry.Action = "session.create"
		entry.Subject = "user/" + u.Email
		entry.After = session
		_, err = tx.ExecContext(ctx, `DELETE FROM sessions WHERE user_id = ? AND expires_at < ?`,
			u.ID, tx.Now.UnixMilli())
		if err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx,
			`INSERT INTO sessions (id, user_id, digest, client, created_at, expires_at) VALUES (?, ?, ?, ?, ?, ?)`,
			session.ID, u.ID, Digest(token), session.Client, session.CreatedAt.UnixMilli(),
			session.ExpiresAt.UnixMilli())
		return err
	})
	session.Token = token
	return session, err
}

// checkPassword returns the user whose email address and password are given. Wrong guesses are rate limited.
func (s *Store) checkPassword(ctx context.Context, in SignIn) (User, error) {
	email := fold(in.Email)
	found, err := readUsers(ctx, s.db, `WHERE email = ? AND NOT disabled AND LENGTH(password_hash) > 0`, email)
	if err != nil {
		return User{}, err
	}
	dummyHash, err := s.dummyHash()
	if err != nil {
		return User{}, err
	}
	u := User{passwordHash: dummyHash}
	if len(found) > 0 {
		u = found[0]
	}
	buckets := slices.Concat(ratelimit.PerClient("sign-in as "+email, in.From, maxFailuresPerUserAndClient),
		ratelimit.PerClient("sign-in from", in.From, maxFailuresPerClient),
		[]ratelimit.Bucket{{Name: "sign-in all " + email, PerMinute: maxFailuresPerUser}})
	correct, wait := s.passwords.Verify(ctx, u.passwordHash, in.Password, buckets...)
	switch {
	case wait > 0:
		return User{}, problem.TooManyRequests(wait, "too_many_attempts",
			"there have been too many attempts to sign in; wait a moment")
	case !correct:
		return User{}, signInFailed()
	}
	return u, nil
}

func signInFailed() error {
	return problem.New(http.StatusUnauthorized, "sign_in_failed", "the email address or the password is wrong")
}

// ChangePassword replaces the actor's own password, and ends the actor's other sessions.
func (s *Store) ChangePassword(
	ctx context.Context,
	actor Actor,
	from visitor.Client,
	current, next string,
) (User, error) {
	if err := actor.NeedSession(); err != nil {
		return User{}, err
	}
	u, err := s.checkPassword(ctx, SignIn{Email: actor.Name, Password: current, From: from})
	if problem.Code(err) == "sign_in_failed" {
		return User{}, problem.Invalid("current_password", "password_wrong", "the current password is wrong")
	}
	if err != nil {
		return User{}, err
	}
	if next == "" {
		return User{}, problem.Invalid("password", "password_invalid", "the new password is empty")
	}
	return s.editUser(ctx, actor, u.Email, UserFields{Password: next})
}

// sessionOwner returns the user whose sessions a request is about. An empty reference means the actor. Only the
// installation's admins may name a user.
func sessionOwner(ctx context.Context, q sqlscan.Querier, actor Actor, ref string) (User, error) {
	if ref != "" {
		if err := actor.Need(Administer); err != nil {
			return User{}, err
		}
		return findUser(ctx, q, ref)
	}
	if err := actor.NeedSession(); err != nil {
		return User{}, err
	}
	return User{ID: actor.User, Email: actor.Name}, nil
}

// readSessions returns a user's sessions that have not expired.
func readSessions(ctx context.Context, q sqlscan.Querier, user int64, clauses string, args ...any) ([]Session, error) {
	const query = `SELECT id, client, created_at, expires_at FROM sessions WHERE user_id = ? AND expires_at > ? `
	fields := func(s *Session) []any {
		return []any{&s.ID, &s.Client, sqlscan.Time(&s.CreatedAt), sqlscan.Time(&s.ExpiresAt)}
	}
	args = append([]any{user, time.Now().UnixMilli()}, args...)
	all, err := sqlscan.Select(ctx, q, fields, query+clauses, args...)
	if err != nil {
		return nil, fmt.Errorf("read sessions: %w", err)
	}
	return all, nil
}

// Sessions returns the sessions of a user, the newest first. If user is empty, it returns the actor's own sessions.
func (s *Store) Sessions(ctx context.Context, actor Actor, user string) ([]Session, error) {
	u, err := sessionOwner(ctx, s.db, actor, user)
	if err != nil {
		return nil, err
	}
	return readSessions(ctx, s.db, u.ID, `ORDER BY created_at DESC`)
}

// EndSession revokes a session of a user, or of the actor if user is empty. The id "current" means the session that
// the actor is using.
func (s *Store) EndSession(ctx context.Context, actor Actor, user, id string) (ended Session, err error) {
	if id == "current" {
		id = strconv.FormatInt(actor.session, 10)
	}
	u, err := sessionOwner(ctx, s.db, actor, user)
	if err != nil {
		return Session{}, err
	}
	err = s.commit(ctx, actor, func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
		found, err := readSessions(ctx, tx, u.ID, `AND id = ?`, db.ParseID(id))
		if err != nil {
			return err
		}
		if len(found) == 0 {
			return problem.New(http.StatusNotFound, "session_not_found", "the user has no session with this id")
		}
		ended = found[0]
		entry.Action = "session.revoke"
		entry.Subject = "user/" + u.Email
		entry.Before = ended
		_, err = tx.ExecContext(ctx, `DELETE FROM sessions WHERE id = ?`, ended.ID)
		return err
	})
	return ended, err
}
