package links

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/patch"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/wire"
)

func alias(code string) []Address { return []Address{{Code: code}} }

// ownerOf returns the id of the link that an edge would find in the database under a code.
func (f fixture) ownerOf(code string) int64 {
	rec, _, err := origin.ReadLink(f.t.Context(), f.store.db, link.Key{Domain: f.domain.ID, Code: code})
	require.NoError(f.t, err)
	return rec.ID
}

func (f fixture) mustWrite(ops ...Op) []Result {
	results := f.write(owner, ops...)
	for i, r := range results {
		require.NoError(f.t, r.Err, "op %d", i)
	}
	return results
}

func TestTwoLinksSwapTheirCodesAndExternalIDsInOneCommit(t *testing.T) {
	f := newFixture(t)
	made := f.mustWrite(create("a", "https://example.com/a"), create("b", "https://example.com/b"))
	a, b := made[0].Link.ID, made[1].Link.ID
	external := func(id int64, name string) Op { return Op{ID: id, Fields: Fields{ExternalID: patch.Set(name)}} }
	f.mustWrite(external(a, "x"), external(b, "y"))

	f.mustWrite(
		Op{ID: a, Code: "spare", RemoveAliases: alias("a")},
		Op{ID: b, Code: "a", RemoveAliases: alias("b")},
		Op{ID: a, Code: "b", RemoveAliases: alias("spare")},
		external(a, ""), external(b, "x"), external(a, "y"),
	)
	assert.Equal(t, []int64{b, a, 0}, []int64{f.ownerOf("a"), f.ownerOf("b"), f.ownerOf("spare")})
	assert.Equal(t, []string{"y", "x"}, []string{f.stored(a).ExternalID, f.stored(b).ExternalID})
}

func TestAGeneratedCodeGoesBackOnlyToItsOwnLink(t *testing.T) {
	f := newFixture(t)
	r := f.generated("Gen1234")
	require.NoError(t, f.commit(r)[0])
	id := r.results()[0].Link.ID
	f.mustWrite(Op{ID: id, Code: "nice", RemoveAliases: alias("Gen1234")})
	assert.Zero(t, f.ownerOf("Gen1234"))

	for range 2 {
		refused := f.write(owner, create("Gen1234", "https://example.com/other"))[0].Err
		assert.ErrorContains(t, refused, "never given out again")
		f.mustWrite(Op{ID: id, AddAliases: alias("Gen1234")})
		assert.Equal(t, id, f.ownerOf("Gen1234"))
		f.mustWrite(Op{ID: id, RemoveAliases: alias("Gen1234")})
	}
}

func TestAGeneratedCodeAvoidsOtherCasesOnADomainThatIgnoresCase(t *testing.T) {
	f := newFixture(t)
	f.mustWrite(create("Ab3xk9", "https://example.com/"), create("lower", "https://example.com/"))
	_, err := f.store.db.ExecContext(t.Context(), `UPDATE domains SET ignore_case_seq = 1`)
	require.NoError(t, err)

	requests := []*request{f.generated("aB3xK9"), f.generated("LOWER"), f.generated("Fresh"), f.generated("fRESH")}
	f.commit(requests...)
	var needCodes []bool
	for _, r := range requests {
		needCodes = append(needCodes, r.needsCodes())
	}
	assert.Equal(t, []bool{true, true, false, true}, needCodes)
}

func TestARenameIsRefusedIfAnEarlierOpHasMovedItsLink(t *testing.T) {
	f := newFixture(t)
	_, err := f.store.db.ExecContext(t.Context(), `INSERT INTO domains (id, scheme, host, port, is_default, provisional,
			workspace_id, code_strategy, code_length, code_alphabet, site_seq, cdn)
		VALUES (2, 'https', 'two.example', 0, FALSE, FALSE, 0, 'random', 7, 'base62', 0, '')`)
	require.NoError(t, err)
	other := create("b", "https://example.com/other")
	other.Domain = "two.example"
	id := f.mustWrite(create("a", "https://example.com/a"), other)[0].Link.ID

	results := f.write(owner, Op{ID: id, Domain: "two.example"}, Op{ID: id, Code: "b"})
	require.NoError(t, results[0].Err)
	assert.ErrorIs(t, results[1].Err, ErrChanged)
}

// Edges learn of a key from the log or from the database, so the two must agree after any mix of writes.
func TestTheLogAndTheDatabaseAgreeOnEveryAddress(t *testing.T) {
	f := newFixture(t)
	random := rand.New(rand.NewPCG(1, 2))
	codes := []string{"a", "b", "c", "d", "e", "f", "g"}
	code := func() string { return codes[random.IntN(len(codes))] }
	ids := []int64{f.mustWrite(create("a", "https://example.com/"))[0].Link.ID}
	randomOp := func() Op {
		id := ids[max(0, len(ids)-1-random.IntN(5))]
		url := fmt.Sprint("https://example.com/", random.Int())
		withAlias := create(code(), url)
		withAlias.AddAliases = alias(code())
		ops := []Op{
			create(code(), url),
			withAlias,
			{ID: id, Fields: Fields{URL: patch.Set(url)}},
			{ID: id, Code: code()},
			{ID: id, AddAliases: alias(code())},
			{ID: id, RemoveAliases: alias(code())},
			{ID: id, Delete: true},
			{ID: ids[random.IntN(len(ids))], Delete: true},
			{ID: id, Restore: true},
			{ID: id, Restore: true, Code: code()},
		}
		return ops[random.IntN(len(ops))]
	}

	logged := map[string]link.Record{}
	var applied int64
	lostAliases := 0
	for range 300 {
		ops := make([]Op, 1+random.IntN(6))
		for i := range ops {
			ops[i] = randomOp()
		}
		written := map[int64]Link{}
		for i, r := range f.write(owner, ops...) {
			if r.Err != nil {
				require.Contains(t, []string{"code_taken", "link_not_found", "alias_not_found"}, problem.Code(r.Err))
				continue
			}
			written[r.Link.ID] = r.Link
			lostAliases += len(r.LostAliases)
			if ops[i].ID == 0 {
				ids = append(ids, r.Link.ID)
			}
		}

		head, err := origin.ReadHead(t.Context(), f.store.db)
		require.NoError(t, err)
		for applied < head.Seq {
			changes, err := origin.ReadChanges(t.Context(), f.store.db, applied, head.Seq)
			require.NoError(t, err)
			for _, c := range changes {
				_, seen := logged[c.Link.Code]
				require.False(t, seen && c.Kind == wire.LinkAdded, "a used key is logged as new")
				logged[c.Link.Code] = *c.Link
				applied = c.Seq
			}
		}
		for code, want := range logged {
			stored, _, err := origin.ReadLink(t.Context(), f.store.db, want.Key)
			require.NoError(t, err)
			stored.Seq = want.Seq
			require.Equal(t, want, stored, code)
		}
		for id, l := range written {
			stored, err := f.store.readByID(t.Context(), f.store.db, link.Domains{f.domain}, []int64{id})
			require.NoError(t, err)
			require.Equal(t, l.ETag(), stored[id].ETag())
			for _, a := range l.addresses() {
				require.Equal(t, !l.Deleted(), logged[a.Code].ID == id, a.Code)
			}
		}
	}
	assert.Greater(t, len(ids), 20)
	assert.Positive(t, lostAliases)
}
