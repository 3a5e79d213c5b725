package codes

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/link"
)

var oneCaseAlphabets = []string{"lower", "upper", "readable-lower", "readable-upper"}

func bitsOf(s link.CodeStyle) float64 {
	return float64(s.Length) * math.Log2(float64(len(alphabets[s.Alphabet])))
}

func TestEveryStrategyMakesCodesOfOneCaseThatKeepTheirStrength(t *testing.T) {
	g, err := Open(t.Context(), openDB(t), nil, 0)
	require.NoError(t, err)
	for _, alphabet := range oneCaseAlphabets {
		assert.True(t, slices.IsSorted([]byte(alphabets[alphabet])))
		for strategy, length := range lengths {
			s, err := NormalizeStyle(link.CodeStyle{Strategy: strategy, Alphabet: alphabet})
			require.NoError(t, err)
			bothCases := link.CodeStyle{Alphabet: "readable", Length: length.usual}
			assert.Greater(t, bitsOf(s), bitsOf(bothCases)-0.5, "%+v", s)

			request := Request{Domain: link.Domain{ID: 1, Codes: s}, URL: "https://example.com/" + alphabet}
			code, err := g.Next(t.Context(), request)
			require.NoError(t, err)
			assert.Len(t, code, s.Length)
			assert.Empty(t, strings.Trim(code, alphabets[alphabet]))

			request.Unguessable = true
			assert.Greater(t, bitsOf(request.style()), 58.0)
		}
		shortestSnowflake := link.CodeStyle{
			Alphabet: alphabet,
			Length:   lengthIn(alphabet, lengths["snowflake"].shortest),
		}
		assert.Greater(t, bitsOf(shortestSnowflake), 63.0, "a code holds the whole id")
	}
}

func TestTheLengthFollowsTheAlphabetThereAndBack(t *testing.T) {
	for strategy, length := range lengths {
		for n := length.shortest; n <= length.longest; n++ {
			both := link.CodeStyle{Strategy: strategy, Length: n, Alphabet: "base62"}
			one, err := NormalizeStyle(MergeStyle(both, link.CodeStyle{Alphabet: "lower"}))
			require.NoError(t, err)
			assert.Greater(t, one.Length, n)
			assert.Equal(t, one.Length, MergeStyle(one, link.CodeStyle{Alphabet: "upper"}).Length)
			assert.Equal(t, both, MergeStyle(one, link.CodeStyle{Alphabet: "base62"}))
		}
	}
}
