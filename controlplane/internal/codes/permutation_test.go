package codes

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func mustPermute(t *testing.T, secret string) permutation {
	p, err := newPermutation(secret)
	require.NoError(t, err)
	return p
}

func TestShuffleIsAPermutationOfEvenAndOddLengths(t *testing.T) {
	p := mustPermute(t, "secret")
	for _, length := range []int{2, 3} {
		seen := make([]bool, power(length))
		for n := range power(length) {
			out := p.shuffle(n, length)
			require.False(t, seen[out])
			seen[out] = true
		}
	}
}

func TestCodesGrowWhenSixCharactersRunOut(t *testing.T) {
	p := mustPermute(t, "secret")
	for n, length := range map[uint64]int{0: 6, power(6) - 1: 6, power(6): 7, power(6) + power(7) - 1: 7, power(6) + power(7): 8} {
		assert.Len(t, p.code(n), length)
	}
}

func TestNeighboursShareNothingAndTheSecretMatters(t *testing.T) {
	p := mustPermute(t, "secret")
	assert.NotEqual(t, p.code(0), mustPermute(t, "other").code(0))
	for position := range minLength {
		used := map[byte]bool{}
		for n := range uint64(1000) {
			used[p.code(n)[position]] = true
		}
		assert.Len(t, used, len(alphabet))
	}
}
