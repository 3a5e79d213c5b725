// Package abusetest sets up the write path, the policy and the cases on SQLite, for the tests of the abuse packages.
package abusetest

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane/internal/abuse"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/cases"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/feeds"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/policy"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/scanners"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/takedown"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/db/dbtest"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/registry"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/patch"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/ratelimit"
)

// The actors of the tests. The database has the workspaces 1 ("default") and 2 ("other").
var (
	Member    = accounts.Actor{Who: audit.Who{Key: 11}, Workspace: 1, Scopes: accounts.ReadLinks | accounts.WriteLinks}
	Outsider  = accounts.Actor{Who: audit.Who{Key: 12}, Workspace: 2, Scopes: Member.Scopes}
	Moderator = accounts.Actor{Who: audit.Who{Key: 13}, Workspace: 1, Scopes: Member.Scopes | accounts.Moderate}
	Admin     = accounts.Actor{Who: audit.Who{Key: 14}, Workspace: 1, Scopes: Moderator.Scopes | accounts.Administer}
)

// A Fixture is a control plane without edges. Its jobs run only when a test calls them.
type Fixture struct {
	*testing.T
	DB         *db.DB
	Receipts   *receipts.Issuer
	Links      *links.Store
	Cases      *cases.Store
	Enforcer   *policy.Enforcer
	Editor     *policy.Editor
	Feeds      *feeds.Manager
	Moderation *takedown.Moderation

	lastCode int
}

// Run runs a test on a new fixture, with the fake clock of [synctest], which starts at midnight UTC.
func Run(t *testing.T, test func(*Fixture)) {
	limiter := ratelimit.New(nil) // Its cache has a goroutine that never ends, and so must stay outside the bubble.
	synctest.Test(t, func(t *testing.T) { test(newFixture(t, limiter)) })
}

func newFixture(t *testing.T, limiter *ratelimit.Limiter) *Fixture {
	ctx := t.Context()
	log := slog.New(slog.DiscardHandler)
	d := openDatabase(t)
	changes, err := changelog.Open(ctx, d, nil, changelog.BeginEpoch, log)
	require.NoError(t, err)

	f := &Fixture{T: t, DB: d}
	noCDN := func(context.Context, string, int64) (string, error) { return "", nil }
	f.Receipts = receipts.NewIssuer(changes, registry.New(d, changes, nil, nil, log), noCDN)
	f.Enforcer, err = policy.Open(ctx, d, changes, limiter, scanners.NewQueue(d, nil))
	require.NoError(t, err)
	f.Links = links.New(
		links.Config{
			DB:       d,
			Changes:  changes,
			Receipts: f.Receipts,
			Enforcer: f.Enforcer,
			Schemes:  func(context.Context) ([]string, error) { return nil, nil },
		},
	)
	f.Cases = cases.NewStore(d, changes, f.Receipts, f.Links)
	parties := abuse.NewPartyFinder(d, f.Links)
	f.Editor = policy.NewEditor(d, f.Enforcer, parties)
	f.Feeds = feeds.NewManager(d, changes, f.Links, f.Cases, f.Enforcer, nil)
	f.Moderation = takedown.NewModeration(d, f.Links, f.Cases, f.Enforcer, parties)

	var writer sync.WaitGroup
	writer.Go(func() { f.Links.Run(ctx) })
	t.Cleanup(writer.Wait)
	return f
}

func openDatabase(t *testing.T) *db.DB {
	ctx := t.Context()
	d := dbtest.Open(t, 4)
	_, err := d.ExecContext(ctx, `INSERT INTO workspaces (id, name, handle, time_zone)
		VALUES (1, 'Default', 'default', 'UTC'), (2, 'Other', 'other', 'UTC')`)
	require.NoError(t, err)
	_, err = d.ExecContext(ctx, `INSERT INTO domains (id, scheme, host, port, is_default, provisional, workspace_id,
			code_strategy, code_length, code_alphabet, site_seq, cdn)
		VALUES (1, 'https', 'sho.example', 0, TRUE, FALSE, 0, 'random', 7, 'base62', 0, '')`)
	require.NoError(t, err)
	return d
}

// NewLink returns the op that creates a link with an unused code.
func (f *Fixture) NewLink(url string) links.Op {
	f.lastCode++
	return links.Op{Code: fmt.Sprint("code", f.lastCode), Fields: links.Fields{URL: patch.Set(url)}}
}

// Write commits one op, and returns its link or the error with which it was refused.
func (f *Fixture) Write(actor accounts.Actor, op links.Op) (links.Link, error) {
	results, _, err := f.Links.Write(f.Context(), actor, "", op)
	if err != nil {
		return links.Link{}, err
	}
	return results[0].Link, results[0].Err
}

// Create makes a link, and returns its id.
func (f *Fixture) Create(actor accounts.Actor, url string) int64 {
	f.Helper()
	l, err := f.Write(actor, f.NewLink(url))
	require.NoError(f, err)
	return l.ID
}

// Refusal tries to make a link. It returns the code of the error, or "" if the link was made.
func (f *Fixture) Refusal(actor accounts.Actor, url string) string {
	f.Helper()
	_, err := f.Write(actor, f.NewLink(url))
	code := problem.Code(err)
	if code == "" {
		require.NoError(f, err)
	}
	return code
}

// State returns the moderation state that is stored in a link.
func (f *Fixture) State(id int64) (state link.ModerationState) {
	f.Helper()
	require.NoError(f, f.DB.QueryRowContext(f.Context(), `SELECT hold FROM links WHERE id = ?`, id).Scan(&state))
	return state
}

// Count returns the number of rows that a FROM clause selects.
func (f *Fixture) Count(from string, args ...any) (n int) {
	f.Helper()
	require.NoError(f, f.DB.QueryRowContext(f.Context(), `SELECT COUNT(*) FROM `+from, args...).Scan(&n))
	return n
}

// Case returns a stored case. Cases are numbered from 1.
func (f *Fixture) Case(id int64) cases.Record {
	f.Helper()
	c, err := cases.Read(f.Context(), f.DB, id)
	require.NoError(f, err)
	return c
}

// Decide applies the moderator's action to a case.
func (f *Fixture) Decide(id int64, action string) cases.Outcome {
	f.Helper()
	outcome, err := f.Cases.Decide(f.Context(), Moderator, id, action, cases.Ruling{})
	require.NoError(f, err)
	return outcome
}

// TakeDown has the moderator block a host, or put a warning before it.
func (f *Fixture) TakeDown(host string, warn bool) cases.Outcome {
	f.Helper()
	request := takedown.Takedown{Target: takedown.Target{Host: host}, Warn: warn}
	outcome, err := f.Moderation.TakeDown(f.Context(), Moderator, request)
	require.NoError(f, err)
	return outcome
}

// Propagate runs the job of the cases until all of them are settled.
func (f *Fixture) Propagate() {
	f.Helper()
	require.NoError(f, f.Cases.Job().Do(f.Context()))
}

// SetPolicy has the admin change the fields of the policy that a JSON object gives.
func (f *Fixture) SetPolicy(fields string) {
	f.Helper()
	var edit patch.Merge[policy.Policy]
	require.NoError(f, json.Unmarshal([]byte(fields), &edit))
	_, err := f.Editor.EditPolicy(f.Context(), Admin, edit)
	require.NoError(f, err)
}

// SetStanding has the admin apply a standing's edit, which is given as JSON.
func (f *Fixture) SetStanding(fields string) {
	f.Helper()
	var edit policy.StandingEdit
	require.NoError(f, json.Unmarshal([]byte(fields), &edit))
	_, err := f.Editor.EditStanding(f.Context(), Admin, edit)
	require.NoError(f, err)
}
