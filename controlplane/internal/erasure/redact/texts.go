package redact

import (
	"slices"
	"strings"

	"github.com/klauspost/compress/s2"

	"github.com/edgelink/edgelink/internal/link"
)

const (
	// minPartBytes is the length from which a text is distinctive enough to be recognised as a part of another.
	minPartBytes = 6
	// quotedBytes is how much of a text is left, at the least, where a message quotes only the text's start.
	quotedBytes = 60
)

// Texts are all the values that an erased link has ever had. They find the link's text in places that do not name the
// link, such as an error message, or the row of an import that has failed.
type Texts struct{ folded []string }

// NewTexts returns the set of the given values.
func NewTexts(values []string) Texts {
	folded := make([]string, len(values))
	for i, value := range values {
		folded[i] = fold(value)
	}
	slices.Sort(folded)
	return Texts{folded: slices.Compact(folded)}
}

func fold(text string) string { return strings.ToLower(link.Unescape(strings.TrimSpace(text))) }

// Has reports whether a text is one of the values, ignoring case and percent escapes.
func (t Texts) Has(text string) bool {
	_, found := slices.BinarySearch(t.folded, fold(text))
	return found
}

// HasDestination reports whether a text is a way to write one of the link's URLs.
func (t Texts) HasDestination(text string) bool {
	if !strings.ContainsAny(text, ".:") {
		return false
	}
	destination, err := link.ParseDestination(text, nil)
	if err != nil {
		return strings.Contains(text, ":") && t.Has(text)
	}
	return t.Has(destination.URL)
}

// MentionedIn reports whether a text quotes one of the values, is a part of one, or names a part of one of the URLs.
func (t Texts) MentionedIn(text string) bool {
	text = fold(text)
	parts := slices.DeleteFunc(strings.Fields(text), func(word string) bool { return !strings.Contains(word, "://") })
	if len(text) >= minPartBytes {
		parts = append(parts, text)
	}
	for _, value := range t.folded {
		isQuoted := len(value) >= minPartBytes && strings.Contains(text, value[:min(len(value), quotedBytes)])
		isPart := func(part string) bool { return strings.Contains(value, strings.Trim(part, `"',;`)) }
		if text == value || isQuoted || slices.ContainsFunc(parts, isPart) {
			return true
		}
	}
	return false
}

// FoundIn reports whether data of an unknown format holds one of the values. It looks inside S2 compression.
func (t Texts) FoundIn(data []byte) bool {
	const maxDecodedBytes = 64 << 20
	if size, err := s2.DecodedLen(data); err == nil && size <= maxDecodedBytes {
		decoded, err := s2.Decode(nil, data)
		if err == nil && t.MentionedIn(string(decoded)) {
			return true
		}
	}
	return t.MentionedIn(string(data))
}
