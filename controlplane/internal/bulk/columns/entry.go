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

// MaxPlaces is the most links of one row: its own, and its aliases.
const MaxPlaces = 20

// An Entry is what a row says of its link, but for where it is.
type Entry struct {
	links.Op
	// These are from before the import.
	Clicks, Bots int64
	FirstClick   time.Time

	locked, expired, spentGiven bool
}

// IsData reports whether a row asks for a link.
func (l *Layout) IsData(r sheet.Row) bool {
	isComment := l.Format == sheet.List && strings.HasPrefix(r.Cell(0), "#")
	return r.Line >= l.FirstLine && !r.Blank() && !isComment
}

func (l *Layout) cell(r sheet.Row, c Column) string {
	text := r.Cell(c.Index)
	if l.Format != sheet.JSONL && l.Format != sheet.XLSX {
		text = sheet.Unguard(text)
	}
	// Text that was copied from a chat or a page may bring invisible marks along.
	trimmed := strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff' })
	// Where a whole URL is shown, it is the hyperlink that tends to be out of date.
	if target, links := r.Targets[c.Index]; links && c.Field == urlField && !strings.Contains(text, "://") {
		return target
	}
	if l.Source == Own && fieldNamed[c.Field].traits&spaced != 0 {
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

// Entry reads a row. Times without a zone are in the given one.
func (l *Layout) Entry(r sheet.Row, zone *time.Location) (e Entry, _ error) {
	if r.Flaw != "" {
		return e, problem.Invalid("", "row_invalid", "%s", r.Flaw)
	}
	if n := len(l.Header); l.Separator != "" && n > 0 && len(r.Cells) > n && !(sheet.Row{Cells: r.Cells[n:]}).Blank() {
		return e, problem.Invalid(
			"",
			"row_invalid",
			"the row has %d cells and the header %d; a cell with %q in it needs quotes around it",
			len(r.Cells),
			n,
			l.Separator,
		)
	}
	for _, c := range l.Columns {
		f := fieldNamed[c.Field]
		text := l.cell(r, c)
		if _, links := r.Targets[c.Index]; f.name == urlField && links && text == "" {
			return e, problem.Invalid(
				f.name,
				"url_invalid",
				"the cell shows a label, and a formula works out its link; put the URL itself in a column",
			)
		} else if f.name == urlField && strings.ContainsAny(text, "\t\n") {
			return e, problem.Invalid(
				f.name,
				"url_invalid",
				"the url has a line break or a tab in it; a row has one URL",
			)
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
	if e.locked && !e.Password.Given {
		return e, problem.Invalid(
			"password",
			"password_invalid",
			"the link has a password, which only a workspace admin's JSON Lines export carries; --column password= --column has_password= imports it without",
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

// A Place is where a row wants a link. Either part may be left open.
type Place struct{ Domain, Code string }

// Places returns that of a row's link, and then those of its aliases. A short URL is
// what was printed, so it counts for more than a code or a domain beside it.
func (l *Layout) Places(r sheet.Row) (places []Place, _ error) {
	named := Place{l.text(r, domainField), strings.Trim(l.text(r, codeField), "/")}
	if l.Source == shlink && named.Domain == "DEFAULT" {
		named.Domain = ""
	}
	printed := strings.FieldsFunc(
		l.text(r, aliasField),
		func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(",;|", r) },
	)
	if short := l.text(r, shortURLField); short != "" && !(cell{text: short}).none() {
		printed = append([]string{short}, printed...)
	} else if named.Code != "" || len(printed) == 0 {
		places = append(places, named)
	}
	if len(printed) >= MaxPlaces {
		return nil, problem.Invalid(aliasField, "row_invalid", "a row has fewer than %d aliases", MaxPlaces)
	}
	for _, text := range printed {
		p, err := parseShortURL(text)
		if err != nil {
			return nil, err
		}
		places = append(places, Place{cmp.Or(p.Domain, named.Domain), p.Code})
	}
	return places, nil
}

// parseShortURL also takes a code alone.
func parseShortURL(text string) (Place, error) {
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
		return Place{}, problem.Invalid(
			shortURLField,
			"short_url_invalid",
			"%.100q is not a short URL with a code",
			text,
		)
	}
	if hasScheme {
		host = scheme + "://" + host
	}
	return Place{host, code}, nil
}

// Gist returns the cells that say which link a row is.
func (l *Layout) Gist(r sheet.Row) [3]string {
	return [...]string{l.text(r, urlField), l.text(r, codeField), l.text(r, shortURLField)}
}
