package link

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/width"
)

const (
	// emojiSelector asks for the emoji form of a symbol. Keyboards and apps add it or drop it at will.
	emojiSelector = '\ufe0f'
	keycap        = '\u20e3'
)

// otherSpellings returns the strings that look like code but may differ in their bytes. It may return duplicates.
func otherSpellings(code string) []string {
	if !strings.ContainsFunc(code, func(r rune) bool { return r > unicode.MaxASCII }) {
		return nil
	}
	bare := strings.ReplaceAll(code, string(emojiSelector), "")
	return []string{norm.NFC.String(code), norm.NFD.String(code), withEmojiSelectors(bare), bare}
}

// withEmojiSelectors adds emoji selectors where keyboards do: after narrow symbols, and before keycaps.
func withEmojiSelectors(bare string) string {
	var spelled []rune
	runes := []rune(bare)
	for i, r := range runes {
		var next rune
		if i+1 < len(runes) {
			next = runes[i+1]
		}
		spelled = append(spelled, r)
		isNarrow := width.LookupRune(r).Kind() != width.EastAsianWide
		isSymbol := unicode.Is(unicode.So, r) && !unicode.Is(unicode.Regional_Indicator, r)
		hasSkinTone := unicode.Is(unicode.Sk, next)
		if next == keycap || isSymbol && isNarrow && !hasSkinTone {
			spelled = append(spelled, emojiSelector)
		}
	}
	return string(spelled)
}
