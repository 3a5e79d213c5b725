package link

import (
	"iter"
	"path"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxCandidates limits the candidates of one path, not counting its prefixes.
const maxCandidates = 4

// A Candidate is a code that a request's path may mean.
type Candidate struct {
	// Spellings has the code as the visitor spelled it, followed by the codes that look the same.
	Spellings []string
	// IsPrefix is true if the path goes on below the code.
	IsPrefix bool
}

// Accepts reports whether the link that has the candidate's code answers the request.
func (c Candidate) Accepts(r Record) bool { return r.Exists() && (!c.IsPrefix || r.ForwardsPath()) }

// Candidates yields the codes that a request for the decoded path may mean, longest first.
//
// The whole path comes first. Messaging apps often include the text that follows a link in the link, so the codes that
// remain when such text is cut off follow. They are mixed with the prefixes that a link may forward paths from.
func Candidates(urlPath string) iter.Seq[Candidate] {
	return func(yield func(Candidate) bool) {
		text := path.Clean("/" + urlPath)[1:]
		if i := strings.IndexFunc(text, endsCode); i >= 0 {
			text = text[:i]
		}
		text = strings.TrimRight(text, "./")
		whole := validSpellings(text)
		if len(whole) > 0 && !yield(Candidate{Spellings: whole}) {
			return
		}
		maxCuts := maxCandidates - min(len(whole), 1)
		shorter := append(cutsOf(text, maxCuts), prefixesOf(text)...)
		slices.SortStableFunc(shorter, func(a, b Candidate) int { return len(b.Spellings[0]) - len(a.Spellings[0]) })
		for _, c := range shorter {
			if !yield(c) {
				return
			}
		}
	}
}

// CandidateCodes returns the codes of the [Candidates] that any link can answer for.
func CandidateCodes(urlPath string) (codes []string) {
	for c := range Candidates(urlPath) {
		if !c.IsPrefix {
			codes = append(codes, c.Spellings...)
		}
	}
	return codes
}

// validSpellings returns those of a text and its other spellings that can be codes, each once.
func validSpellings(text string) (codes []string) {
	if len(text) > 2*MaxCodeBytes {
		return nil
	}
	add := func(code string) {
		if isValidCode(code) && !slices.Contains(codes, code) {
			codes = append(codes, code)
		}
	}
	add(text)
	for _, spelling := range otherSpellings(text) {
		add(spelling)
	}
	return codes
}

func isValidCode(code string) bool {
	return code != "" && len(code) <= MaxCodeBytes && ValidateCode(code) == nil
}

// cutsOf cuts a text wherever ASCII gives way to other characters, because Chinese text follows a link without a space.
// Only the earliest cuts are kept, because trailing text has many such points and a code has few.
func cutsOf(text string, maxCuts int) (cuts []Candidate) {
	previous := ""
	for i := 1; i < min(len(text), MaxCodeBytes+1) && len(cuts) < maxCuts; i++ {
		if text[i-1] >= utf8.RuneSelf || text[i] < utf8.RuneSelf || text[i-1] == '/' {
			continue
		}
		code := strings.TrimRight(text[:i], "./")
		if code != previous && isValidCode(code) {
			cuts = append(cuts, Candidate{Spellings: []string{code}})
			previous = code
		}
	}
	return cuts
}

// prefixesOf cuts a text at each of its first slashes.
func prefixesOf(text string) (prefixes []Candidate) {
	parts := strings.SplitN(text, "/", maxForwardingParts+1)
	for n := 1; n < len(parts); n++ {
		if codes := validSpellings(strings.Join(parts[:n], "/")); len(codes) > 0 {
			prefixes = append(prefixes, Candidate{Spellings: codes, IsPrefix: true})
		}
	}
	return prefixes
}
