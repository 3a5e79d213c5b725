package codes

import (
	"cmp"
	"strings"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// unguessableLength gives 58 bits in the smaller alphabet of both cases.
const unguessableLength = 10

// lengths holds the range and the default of each strategy's code length, in an alphabet of both cases.
var lengths = map[string]struct{ shortest, usual, longest int }{
	"sequence":  {4, 6, 10},
	"hash":      {4, 6, 16},
	"random":    {6, 12, 32},
	"snowflake": {11, 11, 16},
}

// All alphabets are in byte order, so that codes of one length sort like their numbers. The readable alphabets of one
// case lack I, L and O altogether, because a visitor may type their codes in the other case.
var alphabets = map[string]string{
	"base62":         "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz",
	"readable":       "23456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnpqrstuvwxyz",
	"lower":          "0123456789abcdefghijklmnopqrstuvwxyz",
	"upper":          "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ",
	"readable-lower": "23456789abcdefghjkmnpqrstuvwxyz",
	"readable-upper": "23456789ABCDEFGHJKMNPQRSTUVWXYZ",
}

// Seven characters of one case hold about as many bits as six characters of both cases.
const (
	oneCaseCharacters  = 7
	bothCaseCharacters = 6
)

func hasOneCase(alphabet string) bool {
	characters := alphabets[strings.ToLower(alphabet)]
	return strings.Contains(characters, "a") != strings.Contains(characters, "A")
}

// lengthIn returns the length at which an alphabet's codes are as hard to guess as codes of both cases with the given
// length.
func lengthIn(alphabet string, length int) int {
	if !hasOneCase(alphabet) {
		return length
	}
	return (length*oneCaseCharacters + bothCaseCharacters - 1) / bothCaseCharacters
}

// MergeStyle fills in what a given style leaves out. An empty style resets all settings, and another strategy resets
// the length. With another alphabet, the length changes so that codes stay as hard to guess.
func MergeStyle(current, given link.CodeStyle) link.CodeStyle {
	if given == (link.CodeStyle{}) {
		return given
	}
	given.Strategy = cmp.Or(given.Strategy, current.Strategy)
	given.Alphabet = cmp.Or(given.Alphabet, current.Alphabet)
	switch {
	case given.Length != 0 || given.Strategy != current.Strategy:
	case hasOneCase(given.Alphabet) == hasOneCase(current.Alphabet):
		given.Length = current.Length
	case hasOneCase(given.Alphabet):
		given.Length = lengthIn(given.Alphabet, current.Length)
	default:
		given.Length = current.Length * bothCaseCharacters / oneCaseCharacters
	}
	return given
}

// NormalizeStyle fills in a style's defaults, and validates it.
func NormalizeStyle(s link.CodeStyle) (link.CodeStyle, error) {
	s.Strategy = cmp.Or(strings.ToLower(s.Strategy), "sequence")
	s.Alphabet = cmp.Or(strings.ToLower(s.Alphabet), "base62")
	length, known := lengths[s.Strategy]
	shortest := lengthIn(s.Alphabet, length.shortest)
	longest := lengthIn(s.Alphabet, length.longest)
	s.Length = cmp.Or(s.Length, lengthIn(s.Alphabet, length.usual))
	switch {
	case !known:
		return s, problem.Invalid("codes", "codes_invalid", "the strategy is sequence, hash, random or snowflake")
	case alphabets[s.Alphabet] == "":
		return s, problem.Invalid("codes", "codes_invalid",
			"the alphabet is base62, readable, lower, upper, readable-lower or readable-upper")
	case s.Length < shortest || s.Length > longest:
		return s, problem.Invalid("codes", "codes_invalid",
			"%s codes have %d to %d characters", s.Strategy, shortest, longest)
	}
	return s, nil
}
