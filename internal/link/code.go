package link

import (
	"path"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/edgelink/edgelink/internal/problem"
)

// MaxCodeBytes is the length limit of a code in UTF-8.
const MaxCodeBytes = 255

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

// FoldCode returns the form that all codes share which differ only in case.
func FoldCode(code string) string { return strings.ToLower(strings.ToUpper(code)) }

// Folded returns the key with its code folded by [FoldCode].
func (k Key) Folded() Key { return Key{Domain: k.Domain, Code: FoldCode(k.Code)} }

// IgnoresCase reports whether a code that no link has is answered by the one link that has it in another case.
func (d Domain) IgnoresCase() bool { return d.IgnoreCaseSeq != 0 }
