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

// maxCandidates limits the lookups that one request can cause, not counting other spellings of its whole path.
const maxCandidates = 4

// ValidateCode returns an error if code cannot be a link's code. It never repairs a code,
// because the owner must get exactly the code that they asked for and may already have printed.
func ValidateCode(code string) error {
	if len(code) > MaxCodeBytes {
		return problem.Invalid("code", "code_too_long",
			"the code has %d bytes; the limit is %d", len(code), MaxCodeBytes)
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
		return problem.Invalid("code", "code_invalid",
			"a code cannot end in a dot, which apps read as the end of a sentence")
	case IsReserved(code):
		return problem.Invalid("code", "code_reserved", "the path /%s is reserved", code)
	}
	return nil
}

// IsReserved reports whether Edgelink itself uses a path, which is given without its leading slash.
func IsReserved(code string) bool {
	first, _, _ := strings.Cut(code, "/")
	if first == "-" || first == ".well-known" {
		return true
	}
	return code == "robots.txt" || code == "favicon.ico" || code == AppleFile || code == AndroidFile
}

// endsCode reports whether r cannot be part of a code.
func endsCode(r rune) bool {
	const joiner, firstTag, lastTag = '\u200d', '\U000e0020', '\U000e007f' // These occur inside emoji sequences.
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

// CandidateCodes returns the codes that a request for the decoded path may mean, best first.
//
// Messaging apps often include the text that follows a link in the link. The exact code and its other
// spellings come first, followed by the prefixes that remain when such text is cut off.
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

	// Chinese text follows a link without a space, so cut wherever ASCII gives way to other characters.
	// Only the earliest cuts are kept, because trailing text has many such points and a code has few.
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

// FoldCode returns the form that all codes share which differ only in case.
func FoldCode(code string) string { return strings.ToLower(strings.ToUpper(code)) }
