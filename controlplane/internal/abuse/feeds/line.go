package feeds

import (
	"encoding/csv"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/internal/link"
)

// readLine returns a line's entries. A comment or an empty line has no entries, but counts as understood.
func readLine(line string) (patterns []link.Pattern, understood bool) {
	line = strings.TrimSpace(line)
	if isBlankOrComment(line) {
		return nil, true
	}
	if line[0] == '<' || line[0] == '{' { // HTML or JSON is never an entry, whatever URLs it mentions.
		return nil, false
	}
	words := strings.Fields(line)
	if i := slices.IndexFunc(words, func(w string) bool { return w[0] == '#' || w == ";" }); i >= 0 {
		words = words[:i]
	}
	sinkhole, err := netip.ParseAddr(words[0])
	if err == nil && len(words) > 1 && !sinkhole.IsGlobalUnicast() { // The line is from a hosts file.
		return readHostNames(words[1:])
	}
	if len(words) == 1 && !isRow(words[0]) {
		return readSingleEntry(words[0])
	}
	return readRow(line)
}

func isBlankOrComment(line string) bool {
	if strings.Trim(line, ",;\t\" ") == "" {
		return true
	}
	first := strings.TrimPrefix(line, `"`)[:1]
	return strings.ContainsAny(first, "#!;") || strings.HasPrefix(line, "//")
}

func readSingleEntry(text string) ([]link.Pattern, bool) {
	p, ok := parseEntry(text)
	if !ok {
		return nil, false
	}
	return []link.Pattern{p}, true
}

// isRow reports whether a word is a row of a table, as opposed to a URL that contains separators.
func isRow(word string) bool {
	first := strings.IndexAny(word, `,;|"`)
	return first >= 0 && (!strings.Contains(word[:first], "/") || strings.ContainsAny(word[len(word)-1:], ",;"))
}

// urlhausPage matches the link to URLhaus's own page that each of its rows has.
var urlhausPage = regexp.MustCompile(`^https://urlhaus\.[a-z.]+/url/\d+/$`)

// maxSeparators limits one row, because the CSV reader allocates 40 bytes for each cell.
const maxSeparators = 10_000

// readRow returns the entry in a row of a table. That is the first cell if it is an entry, unless a URL in the row
// is on the same host and so is more specific. Otherwise it is the first cell that is a URL.
func readRow(line string) ([]link.Pattern, bool) {
	cells := csv.NewReader(strings.NewReader(line))
	cells.LazyQuotes = true
	if i := strings.IndexAny(line, ",;\t|"); i >= 0 {
		cells.Comma = rune(line[i])
	}
	if strings.Count(line, string(cells.Comma)) > maxSeparators {
		return nil, false
	}
	row, err := cells.Read()
	if err != nil {
		return nil, false
	}
	i := slices.IndexFunc(row, func(cell string) bool {
		return strings.Contains(link.Refang(cell), "://") && !urlhausPage.MatchString(cell)
	})
	first, ok := parseEntry(row[0])
	if ok && (i < 0 || !strings.Contains(row[i], first.Host())) {
		return []link.Pattern{first}, true
	}
	if i < 0 {
		return nil, false
	}
	return readSingleEntry(row[i])
}

// parseEntry parses a host or a URL. It refuses numbers, dates and email addresses, which a URL parser takes for hosts.
func parseEntry(text string) (link.Pattern, bool) {
	text = strings.TrimSpace(text)
	p, err := link.ParsePattern(text)
	if err != nil || strings.Contains(link.Refang(text), "://") {
		return p, err == nil
	}
	if _, err := netip.ParseAddr(text); err == nil {
		return p, true
	}
	_, err = netip.ParseAddr(p.Host())
	isNumber := err == nil &&
		!strings.HasPrefix(link.Refang(text), p.Host()) // The parser has made an IP address of it.
	isEmail := strings.Contains(text, "@"+p.Host())
	return p, !strings.ContainsAny(text, " \t") && !isEmail && !isNumber
}

// readHostNames reads the names column of a hosts file. The line is understood if all of its names are.
func readHostNames(names []string) (patterns []link.Pattern, understood bool) {
	understood = true
	for _, name := range names {
		if isBoilerplate(name) {
			continue
		}
		p, ok := parseEntry(name)
		if ok {
			patterns = append(patterns, p)
		}
		understood = understood && ok
	}
	return patterns, understood
}

var localName = regexp.MustCompile(`^(?i)(local|localhost(\.localdomain)?|broadcasthost|ip6-[a-z]+)$`)

// isBoilerplate reports whether a name is one that hosts files give the machine itself.
func isBoilerplate(name string) bool {
	if addr, err := netip.ParseAddr(name); err == nil {
		return !addr.IsGlobalUnicast()
	}
	return localName.MatchString(name)
}
