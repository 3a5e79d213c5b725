package link

import (
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/edgelink/edgelink/internal/problem"
)

// MaxCodeBytes is the length limit of a code in UTF-8.
const MaxCodeBytes = 255

// maxCandidates bounds the look-ups that one request can cause, besides those for other spellings of its whole path.
const maxCandidates = 4

// ValidateCode says why code cannot name a link, or returns nil. A code is never
// repaired: what its owner prints must be what they asked for.
func ValidateCode(code string) error {
	if len(code) > MaxCodeBytes {
		return problem.Invalid(
			"code",
			"code_too_long",
			"the code has %d bytes; the limit is %d",
			len(code),
			MaxCodeBytes,
		)
	}
	if i := strings.IndexFunc(code, endsCode); i >= 0 {
		r, _ := utf8.DecodeRuneInString(code[i:])
		return problem.Invalid("code", "code_invalid",
			"a code cannot contain %q; use letters, digits, emoji and - _ . ~ @ /", r)
	}
	switch {
	case code == "" || path.Clean("/"+code) != "/"+code:
		return problem.Invalid("code", "code_invalid",
			`the code %q has a part that is empty, "." or "..", which browsers and proxies remove`, code)
	case strings.HasSuffix(code, "."):
		return problem.Invalid(
			"code",
			"code_invalid",
			"a code cannot end in a dot, which apps read as the end of a sentence",
		)
	case IsReserved(code):
		return problem.Invalid("code", "code_reserved", "the path /%s is reserved", code)
	}
	return nil
}

// IsReserved reports whether a path, without its first slash, is the product's own.
func IsReserved(code string) bool {
	first, _, _ := strings.Cut(code, "/")
	return first == "-" || first == ".well-known" || code == "robots.txt" || code == "favicon.ico" ||
		code == AppleFile ||
		code == AndroidFile
}

// endsCode reports whether r cannot be part of a code.
func endsCode(r rune) bool {
	const joiner, firstTag, lastTag = '\u200d', '\U000e0020', '\U000e007f' // glue inside emoji
	switch {
	case r == utf8.RuneError:
		return true
	case unicode.IsLetter(r), unicode.IsDigit(r):
		return false
	case r < utf8.RuneSelf:
		return !strings.ContainsRune("-_.~@/", r)
	default:
		return !unicode.In(r, unicode.M, unicode.So, unicode.Sk) && r != joiner && (r < firstTag || r > lastTag)
	}
}

// CandidateCodes returns the codes that a visitor of the decoded path may mean,
// best first. Messaging apps often take the text after a link for part of it,
// so the exact code and its other spellings are followed by what remains without that text.
func CandidateCodes(urlPath string) []string {
	text := path.Clean("/" + urlPath)[1:]
	if i := strings.IndexFunc(text, endsCode); i >= 0 {
		text = text[:i]
	}
	var codes []string
	add := func(code string) {
		code = strings.TrimRight(code, "./")
		if code != "" && len(code) <= MaxCodeBytes && ValidateCode(code) == nil && !slices.Contains(codes, code) {
			codes = append(codes, code)
		}
	}
	add(text)
	if len(text) <= 2*MaxCodeBytes {
		for _, spelling := range otherSpellings(text) {
			add(spelling)
		}
	}

	// Chinese needs no space before the next word: cut where ASCII ends. The
	// earliest cuts are kept, as a long tail has many and a code has few.
	exact := len(codes)
	limit := maxCandidates + max(0, exact-1)
	for i := 1; i < min(len(text), MaxCodeBytes+1) && len(codes) < limit; i++ {
		if text[i-1] < utf8.RuneSelf && text[i] >= utf8.RuneSelf && text[i-1] != '/' {
			add(text[:i])
		}
	}
	slices.Reverse(codes[exact:])
	return codes
}
