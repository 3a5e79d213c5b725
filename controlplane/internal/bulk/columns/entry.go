package columns

import (
	"cmp"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/patch"
	"github.com/edgelink/edgelink/internal/problem"
)

// MaxPlaces is the most links that one row can make: its own, and the copies that its column alias asks for.
const MaxPlaces = 20

// An Entry is what a row says about its link, except for the domain and the code.
type Entry struct {
	links.Op
	// These are the link's statistics from before the import.
	Clicks, Bots int64
	FirstClick   time.Time
	// HadWarning is true if a moderator had put a warning page before the link.
	HadWarning bool

	needsPassword, expired, spentGiven bool
}

// IsData reports whether a row describes a link, and is not a header, a comment or blank.
func (l *Layout) IsData(r sheet.Row) bool {
	isComment := l.Format == sheet.List && strings.HasPrefix(r.Cell(0), "#")
	return r.Line >= l.FirstLine && !r.Blank() && !isComment
}

// cell returns the text that a row has in a column, without escapes and surrounding space.
func (l *Layout) cell(r sheet.Row, c Column) string {
	text := r.Cell(c.Index)
	if l.Format != sheet.JSONL && l.Format != sheet.XLSX {
		text = sheet.Unguard(text)
	}
	// Text that was copied from a chat or a page may bring invisible marks along.
	trimmed := strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff' })
	// If a cell shows a whole URL, its text wins over its hyperlink, which tends to be out of date.
	target, hasHyperlink := r.Targets[c.Index]
	if hasHyperlink && c.Field == urlField && !strings.Contains(text, "://") {
		return target
	}
	if l.Source == Own && fieldNamed[c.Field].traits&keepsSpace != 0 {
		return text
	}
	return trimmed
}

func (l *Layout) text(r sheet.Row, field string) string {
	if c, found := l.column(field); found {
		return l.cell(r, c)
	}
	return ""
}

// Entry parses a row. Times without a zone are read in the given zone.
func (l *Layout) Entry(r sheet.Row, zone *time.Location) (e Entry, _ error) {
	if r.Flaw != "" {
		return e, problem.Invalid("", "row_invalid", "%s", r.Flaw)
	}
	n := len(l.Header)
	if l.Separator != "" && n > 0 && len(r.Cells) > n && !(sheet.Row{Cells: r.Cells[n:]}).Blank() {
		return e, problem.Invalid("", "row_invalid",
			"the row has %d cells and the header %d; a cell with %q in it needs quotes around it",
			len(r.Cells), n, l.Separator)
	}
	for _, c := range l.Columns {
		f := fieldNamed[c.Field]
		text := l.cell(r, c)
		_, hasHyperlink := r.Targets[c.Index]
		if f.name == urlField && hasHyperlink && text == "" {
			return e, problem.Invalid(f.name, "url_invalid",
				"the cell shows a label, and a formula works out its link; put the URL itself in a column")
		}
		if f.name == urlField && strings.ContainsAny(text, "\t\n") {
			return e, problem.Invalid(f.name, "url_invalid",
				"the url has a line break or a tab in it; a row has one URL")
		}
		if f.set == nil || text == "" {
			continue
		}
		if err := f.set(&e, cell{text, c.DateOrder, zone}); err != nil {
			return e, problem.Invalid(f.name, f.name+"_invalid",
				"%.60q in the column %.60q is not %v", text, c.title(), err)
		}
	}
	e.Hashed = true
	if e.needsPassword && !e.Password.Given {
		return e, problem.Invalid(
			"password",
			"password_invalid",
			"the link has a password, which only a workspace admin's JSON Lines export carries; "+
				"it is imported without one if its password columns are not used",
		)
	}
	if e.expired && !e.ExpiresAt.Given {
		e.Disabled = patch.Set(true)
	}
	if e.MaxClicks.Given && !e.spentGiven && l.Source != Own {
		e.Past.Spent = e.Clicks
	}
	return e, nil
}

// A Address is the domain and the code that a row asks for. Either may be empty.
type Address struct{ Domain, Code string }

// Addresses returns the address of a row's link, followed by those of its copies. A short URL is what
// was published, so it takes precedence over the code and domain columns.
func (l *Layout) Addresses(r sheet.Row) (addresses []Address, _ error) {
	named := Address{l.text(r, domainField), strings.Trim(l.text(r, codeField), "/")}
	if l.Source == shlink && named.Domain == "DEFAULT" {
		named.Domain = ""
	}
	shortURLs := strings.FieldsFunc(l.text(r, aliasField), separatesURLs)
	short := l.text(r, shortURLField)
	if short != "" && !(cell{text: short}).isPlaceholder() {
		shortURLs = append([]string{short}, shortURLs...)
	} else if named.Code != "" || len(shortURLs) == 0 {
		addresses = append(addresses, named)
	}
	if len(shortURLs) >= MaxPlaces {
		return nil, problem.Invalid(aliasField, "row_invalid", "a row has fewer than %d aliases", MaxPlaces)
	}
	for _, text := range shortURLs {
		p, err := parseShortURL(text)
		if err != nil {
			return nil, err
		}
		addresses = append(addresses, Address{cmp.Or(p.Domain, named.Domain), p.Code})
	}
	return addresses, nil
}

// parseShortURL splits a short URL into its domain and its code. It also accepts a code alone.
func parseShortURL(text string) (Address, error) {
	scheme, rest, hasScheme := strings.Cut(text, "://")
	if !hasScheme {
		rest = text
	}
	host, path, hasPath := strings.Cut(rest, "/")
	if !hasScheme && (!hasPath || !strings.ContainsAny(host, ".:")) {
		host = ""
		path = text
	}
	path, _, _ = strings.Cut(path, "?")
	code, err := url.PathUnescape(strings.Trim(path, "/"))
	if err != nil || code == "" {
		return Address{}, problem.Invalid(shortURLField, "short_url_invalid",
			"%.100q is not a short URL with a code", text)
	}
	if hasScheme {
		host = scheme + "://" + host
	}
	return Address{host, code}, nil
}

// Gist returns the cells that identify a row's link: the URL, the code and the short URL.
func (l *Layout) Gist(r sheet.Row) [3]string {
	return [...]string{l.text(r, urlField), l.text(r, codeField), l.text(r, shortURLField)}
}
