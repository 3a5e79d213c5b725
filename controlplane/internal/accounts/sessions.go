package accounts

import (
	"cmp"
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
	sessionLife   = 30 * 24 * time.Hour
	// Wrong passwords for one user in a minute, from one address and from all.
	wrongFromOne, wrongFromAll = 10, 60
	// wrongForAll is those from one address, whoever they are for.
	wrongForAll = 30
)

// A Session is a user's sign-in. Its token works wherever a key does.
type Session struct {
	ID        int64     `json:"id,string"`
	Client    string    `json:"client" doc:"The browser and system that signed in, if they are known."`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at"`
	Token     string    `json:"token,omitempty" doc:"Shown only at sign-in."`
}

// SessionID returns the id of the actor's own, or zero.
func (a Actor) SessionID() int64 { return a.session }

// A SignIn is an attempt to get a session.
type SignIn struct {
	Email, Password string
	From            visitor.Client
	UserAgent       string
}

// SignIn starts a session. It answers alike, and as slowly, whatever was wrong.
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
	err := s.change(ctx, u.actor(), func(ctx context.Context, tx *changelog.Tx, c *audit.Change) error {
		// A password that was changed meanwhile must not leave a session behind.
		if now, err := findUser(ctx, tx, u.Email); err != nil || now.hash != u.hash || now.Disabled {
			return cmp.Or(err, signInFailed())
		}
		session.CreatedAt = tx.Now.UTC()
		session.ExpiresAt = tx.Now.UTC().Add(sessionLife)
		c.Action = "session.create"
		c.Subject = "user/" + u.Email
		c.After = session
		if _, err := tx.ExecContext(
			ctx,
			`DELETE FROM sessions WHERE user_id = ? AND expires_at < ?`,
			u.ID,
			tx.Now.UnixMilli(),
		); err != nil {
			return err
		}
		_, err := tx.ExecContext(
			ctx,
			`INSERT INTO sessions (id, user_id, digest, client, created_at, expires_at) VALUES (?, ?, ?, ?, ?, ?)`,
			session.ID,
			u.ID,
			digest(token),
			session.Client,
			session.CreatedAt.UnixMilli(),
			session.ExpiresAt.UnixMilli(),
		)
		return err
	})
	session.Token = token
	return session, err
}

func (s *Store) checkPassword(ctx context.Context, in SignIn) (User, error) {
	email := handle(in.Email)
	found, err := readUsers(ctx, s.db, `WHERE email = ? AND NOT disabled AND LENGTH(password_hash) > 0`, email)
	if err != nil {
		return User{}, err
	}
	decoy, err := s.decoy()
	if err != nil {
		return User{}, err
	}
	u := append(found, User{hash: decoy})[0]
	buckets := slices.Concat(
		ratelimit.PerClient("sign-in as "+email, in.From, wrongFromOne),
		ratelimit.PerClient("sign-in from", in.From, wrongForAll),
		[]ratelimit.Bucket{{Name: "sign-in all " + email, PerMinute: wrongFromAll}},
	)
	right, wait := s.guard.Verify(ctx, u.hash, in.Password, buckets...)
	switch {
	case wait > 0:
		return User{}, problem.TooManyRequests(
			wait,
			"too_many_attempts",
			"there have been too many attempts to sign in; wait a moment",
		)
	case !right:
		return User{}, signInFailed()
	}
	return u, nil
}

func signInFailed() error {
	return problem.New(http.StatusUnauthorized, "sign_in_failed", "the email address or the password is wrong")
}

// ChangePassword replaces the actor's own password, and ends their other sessions.
func (s *Store) ChangePassword(
	ctx context.Context,
	actor Actor,
	from visitor.Client,
	current, next string,
) (User, error) {
	if actor.session == 0 {
		return User{}, needsSession()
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

func needsSession() error {
	return forbidden("this is for a user who has signed in, and not for a key")
}

// sessionsOf returns whose sessions are meant: the actor's own if user is empty.
func sessionsOf(ctx context.Context, q sqlscan.Querier, actor Actor, user string) (User, error) {
	switch {
	case user != "":
		if err := actor.Need(Administer); err != nil {
			return User{}, err
		}
		return findUser(ctx, q, user)
	case actor.session == 0:
		return User{}, needsSession()
	}
	return User{ID: actor.User, Email: actor.Name}, nil
}

func readSessions(ctx context.Context, q sqlscan.Querier, user int64, rest string, args ...any) ([]Session, error) {
	all, err := sqlscan.Select(ctx, q, func(s *Session) []any {
		return []any{&s.ID, &s.Client, sqlscan.Time(&s.CreatedAt), sqlscan.Time(&s.ExpiresAt)}
	}, `SELECT id, client, created_at, expires_at FROM sessions WHERE user_id = ? AND expires_at > ? `+rest,
		append([]any{user, time.Now().UnixMilli()}, args...)...)
	if err != nil {
		return nil, fmt.Errorf("read sessions: %w", err)
	}
	return all, nil
}

// Sessions returns the actor's own sessions or, for an admin, a user's.
func (s *Store) Sessions(ctx context.Context, actor Actor, user string) ([]Session, error) {
	u, err := sessionsOf(ctx, s.db, actor, user)
	if err != nil {
		return nil, err
	}
	return readSessions(ctx, s.db, u.ID, `ORDER BY created_at DESC`)
}

// EndSession revokes one of [Store.Sessions]. The id "current" is the actor's own.
func (s *Store) EndSession(ctx context.Context, actor Actor, user, id string) (ended Session, err error) {
	if id == "current" {
		id = strconv.FormatInt(actor.session, 10)
	}
	u, err := sessionsOf(ctx, s.db, actor, user)
	if err != nil {
		return Session{}, err
	}
	err = s.change(ctx, actor, func(ctx context.Context, tx *changelog.Tx, c *audit.Change) error {
		found, err := readSessions(ctx, tx, u.ID, `AND id = ?`, db.ParseID(id))
		if err != nil || len(found) == 0 {
			return cmp.Or[error](
				err,
				problem.New(http.StatusNotFound, "session_not_found", "the user has no session with this id"),
			)
		}
		ended = found[0]
		c.Action = "session.revoke"
		c.Subject = "user/" + u.Email
		c.Before = ended
		_, err = tx.ExecContext(ctx, `DELETE FROM sessions WHERE id = ?`, ended.ID)
		return err
	})
	return ended, err
}
