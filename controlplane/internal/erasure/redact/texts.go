package redact

import (
	"regexp"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/packed"
)

const (
	// minPartBytes is the length from which a text is distinctive enough to be recognised as a part of another.
	minPartBytes = 6
	// quotedBytes is how much of a text is left, at the least, where a message quotes only the text's start.
	quotedBytes = 60
)

// Texts are all the values that an erased link has ever had. They find the link's text in places that do not name the
// link, such as an error message, or the row of an import that has failed.
type Texts struct {
	folded []string
	// destinations are those of the values that are URLs, as they were written.
	destinations []string
}

// NewTexts returns the set of the given values.
func NewTexts(values []string) Texts {
	folded := make([]string, len(values))
	for i, value := range values {
		folded[i] = fold(value)
	}
	slices.Sort(folded)
	destinations := slices.DeleteFunc(slices.Clone(values), func(value string) bool { return !isURL(value) })
	return Texts{folded: slices.Compact(folded), destinations: destinations}
}

// isURL matches a text that has a scheme, and more than slashes after it.
var isURL = regexp.MustCompile(`^[a-z][a-z\d+.-]*:/*[^\s/]\S*$`).MatchString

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
// The link's owner can make it match any text, so use it only on the data of the link's workspace.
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

// WithoutDestinations returns a text, or packed data, in which each of the link's URLs is replaced where it stands
// whole. A longer URL that contains one stays, and so does everything else.
func (t Texts) WithoutDestinations(text string) string {
	for _, destination := range t.destinations {
		text = replaceWhole(text, destination)
	}
	return text
}

var (
	// urlGoesOn matches the start of a text that continues a URL. Punctuation does so only if more of the URL follows.
	urlGoesOn = regexp.MustCompile(`^[.,;:!?')]*[\pL\pN/#&=%+~_@$*(-]`)
	// urlBegan matches the last byte of a text after which a URL is only a part of another.
	urlBegan = regexp.MustCompile(`[\w/=?&#+-]`)
)

func replaceWhole(text, destination string) string {
	// In packed data, a text follows its length, and any byte may come next. Text has no zero bytes.
	if strings.Contains(text, "\x00") {
		text = strings.ReplaceAll(text, packText(destination), packText(Placeholder))
	}
	var result strings.Builder
	for {
		before, after, found := strings.Cut(text, destination)
		result.WriteString(before)
		if !found {
			return result.String()
		}
		if urlBegan.MatchString(before[max(len(before)-1, 0):]) || urlGoesOn.MatchString(after) {
			result.WriteString(destination)
		} else {
			result.WriteString(Placeholder)
		}
		text = after
	}
}

func packText(text string) string {
	var w packed.Writer
	w.Text(text)
	return string(w)
}
