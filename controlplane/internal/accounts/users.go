package accounts

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/mail"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/password"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

const (
	maxEmailBytes     = 254
	minPasswordLength = 10
)

// A User is a person who can sign in.
type User struct {
	ID        int64     `json:"id,string"`
	Email     string    `json:"email"`
	Name      string    `json:"name"`
	Role      string    `json:"role" enum:"user,moderator,admin" doc:"The user's role in the installation. A role in a workspace belongs to the membership."`
	Disabled  bool      `json:"disabled"`
	CreatedAt time.Time `json:"created_at"`

	passwordHash string
	// emailVerified is true if an admin of the installation or an identity provider has confirmed that the address is
	// the user's. A workspace admin's invitation does not confirm that. The column is named vouched.
	emailVerified bool
}

func (u User) actor() Actor { return Actor{Who: audit.Who{User: u.ID, Name: u.Email}} }

// UserFields describes a new user, or a change to a user. An empty field stays unchanged.
type UserFields struct {
	Name     string `json:"name,omitempty"`
	Password string `json:"password,omitempty" doc:"A password has at least 10 characters. A new password ends the user's sessions."`
	Role     string `json:"role,omitempty" doc:"The role in the installation: user, moderator or admin."`
	Disabled *bool  `json:"disabled,omitempty" doc:"A disabled user cannot sign in, and their keys do not work."`
}

// An auditedUser is a user in the audit log. It shows that a password was set, but nothing of the password.
type auditedUser struct {
	User
	PasswordSet bool `json:"password,omitempty"`
}

func readUsers(ctx context.Context, q sqlscan.Querier, clauses string, args ...any) ([]User, error) {
	const query = `SELECT id, email, name, role, disabled, created_at, password_hash, vouched FROM users `
	fields := func(u *User) []any {
		return []any{
			&u.ID, &u.Email, &u.Name, &u.Role, &u.Disabled, sqlscan.Time(&u.CreatedAt),
			&u.passwordHash, &u.emailVerified,
		}
	}
	all, err := sqlscan.Select(ctx, q, fields, query+clauses, args...)
	if err != nil {
		return nil, fmt.Errorf("read users: %w", err)
	}
	return all, nil
}

// findUser returns the user with an id or an email address.
func findUser(ctx context.Context, q sqlscan.Querier, ref string) (User, error) {
	found, err := readUsers(ctx, q, `WHERE id = ? OR email = ?`, db.ParseID(ref), fold(ref))
	if err != nil {
		return User{}, err
	}
	if len(found) == 0 {
		return User{}, problem.New(http.StatusNotFound, "user_not_found",
			"no user has this id or email address; an admin can add one")
	}
	return found[0], nil
}

// FindCreator returns the [Actor.Creator] for an email address or an id. For an unknown address it returns -1, which
// matches no link.
func FindCreator(ctx context.Context, q sqlscan.Querier, ref string) (int64, error) {
	if id := db.ParseID(ref); id > 0 {
		return id, nil
	}
	found, err := readUsers(ctx, q, `WHERE email = ?`, fold(ref))
	if len(found) == 0 {
		return -1, err
	}
	return found[0].ID, nil
}

// Users returns all users, ordered by email address.
func (s *Store) Users(ctx context.Context, actor Actor) ([]User, error) {
	if err := actor.Need(Administer); err != nil {
		return nil, err
	}
	return readUsers(ctx, s.db, `ORDER BY email`)
}

// AddUser creates a user who belongs to no workspace yet.
func (s *Store) AddUser(ctx context.Context, actor Actor, email string, f UserFields) (User, error) {
	if err := actor.Need(Administer); err != nil {
		return User{}, err
	}
	u, err := newUser(email, f)
	if err != nil {
		return User{}, err
	}
	err = s.commit(ctx, actor, func(ctx context.Context, tx *changelog.Tx, _ *audit.Change) error {
		return insertUser(ctx, tx, actor.Who, &u)
	})
	return u, err
}

func cleanEmail(email string) (string, error) {
	email = fold(email)
	parsed, err := mail.ParseAddress(email)
	if err != nil || parsed.Address != email || len(email) > maxEmailBytes {
		return "", problem.Invalid("email", "email_invalid",
			"%.100q is not an email address; write it like ana@example.com", email)
	}
	return email, nil
}

func newUser(email string, f UserFields) (User, error) {
	email, err := cleanEmail(email)
	if err != nil {
		return User{}, err
	}
	hash, err := hashNewPassword(f.Password)
	if err != nil {
		return User{}, err
	}
	return f.applyTo(User{ID: NewID(), Email: email, Role: "user", emailVerified: true}, hash)
}

func insertUser(ctx context.Context, tx *changelog.Tx, by audit.Who, u *User) error {
	duplicates, err := readUsers(ctx, tx, `WHERE email = ?`, u.Email)
	if err != nil {
		return err
	}
	if len(duplicates) > 0 {
		return problem.New(http.StatusConflict, "user_exists", "%s is a user already", u.Email)
	}
	u.CreatedAt = tx.Now.UTC()
	_, err = tx.ExecContext(ctx,
		`INSERT INTO users (id, email, name, role, disabled, created_at, password_hash, vouched)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
		u.ID, u.Email, u.Name, u.Role, u.Disabled, u.CreatedAt.UnixMilli(), u.passwordHash, u.emailVerified)
	if err != nil {
		return err
	}
	return audit.Record(ctx, tx, audit.Change{Who: by, Action: "user.create", Subject: "user/" + u.Email, After: u})
}

// EditUser changes the user with an id or an email address.
func (s *Store) EditUser(ctx context.Context, actor Actor, ref string, f UserFields) (User, error) {
	if err := actor.Need(Administer); err != nil {
		return User{}, err
	}
	return s.editUser(ctx, actor, ref, f)
}

func (s *Store) editUser(ctx context.Context, actor Actor, ref string, f UserFields) (u User, err error) {
	var hash string
	if f.Password != "" {
		hash, err = hashNewPassword(f.Password)
		if err != nil {
			return User{}, err
		}
	}
	err = s.commit(ctx, actor, func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
		before, err := findUser(ctx, tx, ref)
		if err != nil {
			return err
		}
		u, err = f.applyTo(before, hash)
		if err != nil {
			return err
		}
		if err := checkNotLastAdmin(ctx, tx, actor, u); err != nil {
			return err
		}
		entry.Action = "user.edit"
		entry.Subject = "user/" + u.Email
		entry.Before = before
		entry.After = auditedUser{User: u, PasswordSet: hash != ""}
		if hash != "" || u.Disabled {
			_, err := tx.ExecContext(ctx, `DELETE FROM sessions WHERE user_id = ? AND id <> ?`,
				u.ID, actor.session)
			if err != nil {
				return err
			}
		}
		_, err = tx.ExecContext(ctx,
			`UPDATE users SET name = ?, role = ?, disabled = ?, password_hash = ? WHERE id = ?`,
			u.Name, u.Role, u.Disabled, u.passwordHash, u.ID)
		return err
	})
	return u, err
}

func (f UserFields) applyTo(u User, hash string) (_ User, err error) {
	u.Role = cmp.Or(strings.ToLower(f.Role), u.Role)
	u.passwordHash = cmp.Or(hash, u.passwordHash)
	if _, ok := installationRoles[u.Role]; !ok {
		return User{}, problem.Invalid("role", "role_unknown",
			"a user's role is user, moderator or admin; viewers and editors are members of a workspace")
	}
	if f.Disabled != nil {
		u.Disabled = *f.Disabled
	}
	if f.Name != "" {
		u.Name, err = CleanName(f.Name)
	}
	return u, err
}

// hashNewPassword checks the length of a new password, and returns its hash.
func hashNewPassword(text string) (string, error) {
	if utf8.RuneCountInString(text) < minPasswordLength || len(text) > password.MaxBytes {
		return "", problem.Invalid("password", "password_invalid",
			"a user's password has at least %d characters and at most %d bytes", minPasswordLength, password.MaxBytes)
	}
	return password.Hash(text)
}
