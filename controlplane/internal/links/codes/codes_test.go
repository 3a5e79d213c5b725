package codes

import (
	"math/big"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/db/dbtest"
	"github.com/edgelink/edgelink/internal/link"
)

func style(alphabet string, length int) format {
	return formatOf(link.CodeStyle{Alphabet: alphabet, Length: length})
}

func openDB(t *testing.T) *db.DB { return dbtest.Open(t, 16) }

func TestShuffleIsAPermutationOfEvenAndOddLengths(t *testing.T) {
	for alphabet := range alphabets {
		p := newPermutation("secret", style(alphabet, 6))
		for _, length := range []int{2, 3} {
			seen := make([]bool, p.power(length))
			for n := range p.power(length) {
				out := p.shuffle(n, length)
				require.False(t, seen[out])
				seen[out] = true
			}
		}
	}
}

func TestCodesGrowWhenSixCharactersRunOut(t *testing.T) {
	p := newPermutation("secret", style("base62", 6))
	six := p.power(6)
	seven := p.power(7)
	for n, length := range map[uint64]int{0: 6, six - 1: 6, six: 7, six + seven - 1: 7, six + seven: 8} {
		assert.Len(t, p.code(n), length)
	}
}

func TestNeighboursShareNothingAndTheSecretMatters(t *testing.T) {
	f := style("base62", 6)
	p := newPermutation("secret", f)
	assert.NotEqual(t, p.code(0), newPermutation("other", f).code(0))
	for position := range f.length {
		used := map[byte]bool{}
		for n := range uint64(1000) {
			used[p.code(n)[position]] = true
		}
		assert.Len(t, used, len(f.alphabet))
	}
}

func TestAHashIsStableUntilItIsTakenAndThenSaltedAndThenLonger(t *testing.T) {
	d := openDB(t)
	request := Request{
		Domain:    link.Domain{ID: 1, Codes: link.CodeStyle{Strategy: "hash", Length: 6, Alphabet: "base62"}},
		Workspace: 1,
		URL:       "https://example.com/",
	}
	next := func(g *Generator, req Request) string {
		code, err := g.Next(t.Context(), req)
		require.NoError(t, err)
		return code
	}
	fresh := func() *Generator {
		g, err := Open(t.Context(), d, nil, 0)
		require.NoError(t, err)
		return g
	}
	g := fresh()
	first := next(g, request)
	assert.Equal(t, first, next(fresh(), request))
	assert.NotEqual(t, first, next(g, request), "the filter knows that it is taken")

	other := request
	other.Workspace = 2
	assert.NotEqual(t, first, next(fresh(), other))
	for refused, length := range map[int]int{1: 6, 3: 6, 4: 7, 8: 8} {
		request.Collisions = refused
		assert.Len(t, next(fresh(), request), length)
	}
}

func TestSnowflakesNeverRepeatWhateverTheClocksDo(t *testing.T) {
	d := openDB(t)
	now := time.Now()
	f := style("base62", 11)
	worker := func(region int) *snowflake {
		s := newSnowflake(d, region)
		s.now = func() time.Time { return now }
		return s
	}
	var all []string
	draw := func(s *snowflake, n int) (codes []string) {
		for range n {
			code, err := s.code(t.Context(), Request{}, f)
			require.NoError(t, err)
			codes = append(codes, code)
		}
		all = append(all, codes...)
		return codes
	}

	a := worker(0)
	b := worker(0)
	own := draw(a, 5000) // That is more codes than one millisecond has.
	draw(b, 10)
	assert.NotEqual(t, a.worker, b.worker)
	now = now.Add(-time.Hour)
	own = append(own, draw(a, 5000)...)
	assert.True(t, slices.IsSorted(own), "a worker's codes sort by time")

	// a is frozen past its lease, a successor with a slow clock takes its id, and a goes on.
	_, err := d.ExecContext(t.Context(), `UPDATE code_workers SET held_until = 0`)
	require.NoError(t, err)
	now = now.Add(time.Hour)
	successor := worker(0)
	draw(successor, 20_000)
	require.Equal(t, a.worker, successor.worker)
	draw(a, 5000)
	now = now.Add(reserveMillis * time.Millisecond)
	draw(a, 5000)
	assert.NotEqual(t, a.worker, successor.worker)

	far := draw(worker(3), 1)[0]
	n := new(big.Int)
	for _, c := range []byte(far) {
		n.Mul(n, big.NewInt(62)).Add(n, big.NewInt(int64(slices.Index([]byte(f.alphabet), c))))
	}
	assert.Equal(t, int64(3*workersPerRegion), n.Int64()>>countBits&(1<<workerBits-1))
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(all))), len(all))
}
