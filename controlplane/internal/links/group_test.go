package links

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db/dbtest"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/patch"
	"github.com/edgelink/edgelink/internal/problem"
)

var (
	owner = accounts.Actor{Who: audit.Who{Key: 1}, Workspace: 1, Scopes: accounts.ReadLinks | accounts.WriteLinks}
	// The moderator belongs to another workspace, in which it may write.
	moderator = accounts.Actor{Who: audit.Who{Key: 2}, Workspace: 2, Scopes: owner.Scopes | accounts.Moderate}
)

// fakePolicy refuses the destination refusedURL, and fails on failingURL.
type fakePolicy struct{}

const (
	refusedURL = "https://refused.example/"
	failingURL = "https://failing.example/"
)

var errPolicyDown = errors.New("the policy cannot be read")

func (fakePolicy) AllowRate(context.Context, accounts.Actor, int) error              { return nil }
func (p fakePolicy) BeginCommit(context.Context, *changelog.Tx) (CommitCheck, error) { return p, nil }
func (fakePolicy) Save(context.Context) error                                        { return nil }

func (fakePolicy) ModerationStates(context.Context, []int64) (map[int64]link.ModerationState, error) {
	return map[int64]link.ModerationState{}, nil
}

func (fakePolicy) CheckDestination(url string) error {
	if url == refusedURL {
		return problem.New(http.StatusForbidden, "destination_blocked", "the destination is blocked")
	}
	return nil
}

func (fakePolicy) Admit(_ context.Context, _ accounts.Actor, _, after *Link) (link.ModerationState, error) {
	if after.URL == failingURL {
		return 0, errPolicyDown
	}
	return 0, nil
}

// A fixture runs group commits one at a time, so that a test decides which requests share one.
type fixture struct {
	t      *testing.T
	store  *Store
	domain link.Domain
}

func newFixture(t *testing.T) fixture {
	ctx := t.Context()
	logger := slog.New(slog.DiscardHandler)
	d := dbtest.Open(t, 2)
	_, err := d.ExecContext(ctx, `INSERT INTO domains (id, scheme, host, port, is_default, provisional, workspace_id,
			code_strategy, code_length, code_alphabet, site_seq, cdn)
		VALUES (1, 'https', 'sho.example', 0, TRUE, FALSE, 0, 'random', 7, 'base62', 0, '')`)
	require.NoError(t, err)
	domains, err := origin.ReadDomains(ctx, d)
	require.NoError(t, err)
	changes, err := changelog.Open(ctx, d, nil, nil, logger)
	require.NoError(t, err)
	return fixture{
		t: t,
		store: New(
			Config{
				DB:       d,
				Changes:  changes,
				Enforcer: fakePolicy{},
				Schemes:  func(context.Context) ([]string, error) { return nil, nil },
			},
		),
		domain: domains[0],
	}
}

func (f fixture) request(actor accounts.Actor, ops ...Op) *request {
	r, err := f.store.newRequest(f.t.Context(), actor, ops)
	require.NoError(f.t, err)
	return r
}

// generated returns a create for which the code has been generated.
func (f fixture) generated(code string) *request {
	r := f.request(owner, create("", "https://example.com/generated"))
	r.tasks[0].Code = code
	r.tasks[0].codeDomain = f.domain
	return r
}

// commit returns the error of each request.
func (f fixture) commit(requests ...*request) (errs []error) {
	for _, r := range requests {
		r.done = make(chan error, 1)
	}
	f.store.commit(f.t.Context(), requests...)
	for _, r := range requests {
		errs = append(errs, <-r.done)
	}
	return errs
}

func (f fixture) write(actor accounts.Actor, ops ...Op) []Result {
	r := f.request(actor, ops...)
	require.NoError(f.t, f.commit(r)[0])
	return r.results()
}

func (f fixture) stored(id int64) Link {
	l, err := f.store.Get(f.t.Context(), owner, id)
	require.NoError(f.t, err)
	return l
}

func (f fixture) countLinks() (n int) {
	require.NoError(f.t, f.store.db.QueryRowContext(f.t.Context(), `SELECT COUNT(*) FROM links`).Scan(&n))
	return n
}

func create(code, url string) Op { return Op{Code: code, Fields: Fields{URL: patch.Set(url)}} }

func errorCodes(results []Result) (codes []string) {
	for _, r := range results {
		codes = append(codes, problem.Code(r.Err))
	}
	return codes
}

func TestTheFirstRequestOfAGroupGetsAContestedCode(t *testing.T) {
	f := newFixture(t)
	first := f.request(owner, create("sale", "https://example.com/1"))
	second := f.request(owner, create("sale", "https://example.com/2"), create("other", "https://example.com/3"))

	require.NoError(t, errors.Join(f.commit(first, second)...))

	assert.Equal(t, "https://example.com/1", f.stored(first.results()[0].Link.ID).URL)
	assert.Equal(t, []string{"code_taken", ""}, errorCodes(second.results()))
	assert.Equal(t, first.syncPoint.Seq, second.syncPoint.Seq)
	assert.Equal(t, 2, f.countLinks())
}

func TestARequestWithATakenGeneratedCodeWaitsForAnother(t *testing.T) {
	f := newFixture(t)
	custom := f.request(owner, create("abcdefg", "https://example.com/"))
	colliding := f.generated("abcdefg")

	require.NoError(t, errors.Join(f.commit(custom, colliding)...))
	assert.True(t, colliding.needsCodes())
	assert.Equal(t, 1, f.countLinks())

	colliding.tasks[0].Code = "hijklmn"
	require.NoError(t, f.commit(colliding)[0])
	assert.False(t, colliding.needsCodes())
	assert.Equal(t, "hijklmn", f.stored(colliding.results()[0].Link.ID).Code)
}

func TestADeleteFreesACustomCodeAndRetiresAGeneratedOne(t *testing.T) {
	f := newFixture(t)
	custom := f.write(owner, create("sale", "https://example.com/"))[0].Link
	r := f.generated("abcdefg")
	require.NoError(t, f.commit(r)[0])
	generated := r.results()[0].Link

	results := f.write(owner,
		Op{ID: custom.ID, Delete: true},
		Op{ID: generated.ID, Delete: true},
		create("sale", "https://example.com/new"),
		create("abcdefg", "https://example.com/new"),
		Op{ID: custom.ID, Fields: Fields{Title: patch.Set("too late")}},
	)

	assert.Equal(t, []string{"", "", "", "code_taken", "link_not_found"}, errorCodes(results))
	assert.Equal(t, "https://example.com/new", f.stored(results[2].Link.ID).URL)
}

func TestEditsOfOneLinkInAGroupBuildOnEachOther(t *testing.T) {
	f := newFixture(t)
	l := f.write(owner, create("sale", "https://example.com/"))[0].Link
	title := Op{ID: l.ID, Fields: Fields{Title: patch.Set("Sale")}}

	results := f.write(owner,
		title,
		title,
		Op{ID: l.ID, Fields: Fields{Notes: patch.Set("stale")}, Expects: &l.Spec},
		Op{ID: l.ID, Fields: Fields{Tags: patch.Set([]string{"b", " a"})}},
	)

	assert.True(t, results[0].Changed)
	assert.False(t, results[1].Changed)
	require.ErrorIs(t, results[2].Err, ErrChanged)
	assert.Equal(t, Spec{URL: l.URL, Title: "Sale", Tags: []string{"a", "b"}}, f.stored(l.ID).Spec)
}

func TestReuseFindsOnlyAnEqualLiveLink(t *testing.T) {
	f := newFixture(t)
	op := create("sale", "https://example.com/")
	op.Reuse = true
	titled := op
	titled.Title = patch.Set("Sale")

	results := f.write(owner, op, op, titled)
	assert.True(t, results[1].Reused)
	assert.Equal(t, results[0].Link.ID, results[1].Link.ID)
	assert.Equal(t, "code_taken", problem.Code(results[2].Err))

	f.write(owner, Op{ID: results[0].Link.ID, Disabled: patch.Set(true)})
	assert.Equal(t, []string{"code_taken"}, errorCodes(f.write(owner, op)))
}

func TestAnIdempotencyKeyRepeatsTheResponseInAGroupAndAfterIt(t *testing.T) {
	f := newFixture(t)
	keyed := func(op Op) *request {
		r := f.request(owner, op)
		r.idempotency = newIdempotencyKey(owner, "key", []Op{op})
		return r
	}
	op := create("sale", "https://example.com/")
	first := keyed(op)
	sameGroup := keyed(op)
	later := keyed(op)

	require.NoError(t, errors.Join(f.commit(first, sameGroup)...))
	errs := f.commit(later, keyed(create("other", "https://example.com/")))

	require.NoError(t, errs[0])
	assert.Equal(t, "idempotency_key_reused", problem.Code(errs[1]))
	assert.Equal(t, first.results()[0].Link.ID, sameGroup.results()[0].Link.ID)
	assert.Equal(t, first.results()[0].Link.ID, later.results()[0].Link.ID)
	assert.Equal(t, 1, f.countLinks())
}

func TestARefusalFailsOneOpAndAFailureTheWholeGroup(t *testing.T) {
	f := newFixture(t)
	results := f.write(owner, create("a", refusedURL), create("b", "https://example.com/"))
	assert.Equal(t, []string{"destination_blocked", ""}, errorCodes(results))

	innocent := f.request(owner, create("c", "https://example.com/"))
	failing := f.request(owner, create("d", failingURL))
	for _, err := range f.commit(innocent, failing) {
		require.ErrorIs(t, err, errPolicyDown)
	}
	assert.Equal(t, 1, f.countLinks())
}

func TestOnlyAModeratorLiftsAModeratorsDisable(t *testing.T) {
	f := newFixture(t)
	l := f.write(owner, create("sale", "https://example.com/"))[0].Link
	enable := Op{ID: l.ID, Disabled: patch.Set(false)}

	f.write(moderator, Op{ID: l.ID, Disabled: patch.Set(true)})
	assert.Equal(t, []string{"link_stopped"}, errorCodes(f.write(owner, enable)))

	f.write(moderator, enable)
	assert.Equal(t, l.Spec, f.stored(l.ID).Spec)
	assert.False(t, f.stored(l.ID).Locked)
}
