package feeds

import (
	"encoding/csv"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/internal/link"
)

// readLine returns a line's entries. A comment has none, and is understood.
func readLine(line string) (patterns []link.Pattern, understood bool) {
	line = strings.TrimSpace(line)
	if strings.Trim(line, ",;\t\" ") == "" || strings.ContainsAny(strings.TrimPrefix(line, `"`)[:1], "#!;") ||
		strings.HasPrefix(line, "//") {
		return nil, true
	}
	if line[0] == '<' || line[0] == '{' { // a page or a program's answer, whatever it mentions
		return nil, false
	}
	words := strings.Fields(line)
	if i := slices.IndexFunc(words, func(w string) bool { return w[0] == '#' || w == ";" }); i >= 0 {
		words = words[:i]
	}
	if sink, err := netip.ParseAddr(words[0]); err == nil && len(words) > 1 && !sink.IsGlobalUnicast() {
		return readHostNames(words[1:])
	}
	if len(words) == 1 && !isRow(words[0]) {
		return one(entry(words[0]))
	}
	return readRow(line)
}

func one(p link.Pattern, ok bool) ([]link.Pattern, bool) {
	if !ok {
		return nil, false
	}
	return []link.Pattern{p}, true
}

// isRow tells the separators of a table from those in a URL.
func isRow(word string) bool {
	first := strings.IndexAny(word, `,;|"`)
	return first >= 0 && (!strings.Contains(word[:first], "/") || strings.ContainsAny(word[len(word)-1:], ",;"))
}

// ownPage is the link to itself that URLhaus has in each row.
var ownPage = regexp.MustCompile(`^https://urlhaus\.[a-z.]+/url/\d+/$`)

// maxSeparators is for one row, as the CSV reader allocates 40 bytes for each cell.
const maxSeparators = 10_000

// readRow takes the first cell that is a URL, or else a host in the first.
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
		return strings.Contains(link.Refang(cell), "://") && !ownPage.MatchString(cell)
	})
	if first, ok := entry(row[0]); ok && (i < 0 || !strings.Contains(row[i], first.Host())) {
		return []link.Pattern{first}, true
	}
	if i < 0 {
		return nil, false
	}
	return one(entry(row[i]))
}

// entry refuses numbers, dates and mail addresses, which a URL parser takes for hosts.
func entry(text string) (link.Pattern, bool) {
	text = strings.TrimSpace(text)
	p, err := link.ParsePattern(text)
	if err != nil || strings.Contains(link.Refang(text), "://") {
		return p, err == nil
	}
	if _, err := netip.ParseAddr(text); err == nil {
		return p, true
	}
	_, notIP := netip.ParseAddr(p.Host())
	return p, !strings.ContainsAny(text, " \t") && !strings.Contains(text, "@"+p.Host()) &&
		(notIP != nil || strings.HasPrefix(link.Refang(text), p.Host()))
}

// readHostNames reads the names column of a hosts file. The line is understood if all of its names are.
func readHostNames(names []string) (patterns []link.Pattern, understood bool) {
	understood = true
	for _, name := range names {
		if isBoilerplate(name) {
			continue
		}
		p, ok := entry(name)
		if ok {
			patterns = append(patterns, p)
		}
		understood = understood && ok
	}
	return patterns, understood
}

var ownName = regexp.MustCompile(`^(?i)(local|localhost(\.localdomain)?|broadcasthost|ip6-[a-z]+)$`)

// isBoilerplate reports whether a name is one that hosts files give the machine itself.
func isBoilerplate(name string) bool {
	if addr, err := netip.ParseAddr(name); err == nil {
		return !addr.IsGlobalUnicast()
	}
	return ownName.MatchString(name)
}
