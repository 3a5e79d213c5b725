package columns

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
	"github.com/edgelink/edgelink/internal/problem"
)

// A Column is a column of a file that is mapped to a field of a link.
type Column struct {
	Field     string      `json:"field"`
	Name      string      `json:"name" doc:"The column's name in the header."`
	Index     int         `json:"index" doc:"The column's index, from 0."`
	DateOrder sheet.Order `json:"date_order,omitempty"`
}

func (c Column) title() string { return cmp.Or(c.Name, sheet.ColumnName(c.Index)) }

// fold normalizes a column name to its lower-case letters and digits, without any remark in parentheses.
func fold(name string) string {
	name, _, _ = strings.Cut(strings.ToLower(width.Fold.String(name)), "(")
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return -1
	}, name)
}

// A mapping holds the column that the user has chosen for each field. An empty value leaves the field out.
type mapping map[string]string

func parseMapping(pairs []string) (mapping, error) {
	m := mapping{}
	for _, pair := range pairs {
		name, column, ok := strings.Cut(pair, "=")
		i := slices.IndexFunc(fields, func(f field) bool { return f.rank(fold(name)) >= 0 })
		if !ok || i < 0 {
			return nil, problem.Invalid("column", "column_invalid",
				"%.80q is not FIELD=COLUMN with one of the fields %s", pair, strings.Join(Fields(), ", "))
		}
		if _, again := m[fields[i].name]; again {
			return nil, problem.Invalid("column", "column_twice", "two columns are chosen for %s", fields[i].name)
		}
		m[fields[i].name] = strings.TrimSpace(column)
	}
	return m, nil
}

var letters = regexp.MustCompile(`^[A-Za-z]{1,2}$`)

// parseColumnRef returns the index of a column that is given by its letter, or by its number from 1. It returns -1
// for other text.
func parseColumnRef(ref string) int {
	n, _ := strconv.ParseUint(ref, 10, 10)
	if letters.MatchString(ref) {
		for _, letter := range strings.ToUpper(ref) {
			n = n*26 + uint64(letter-'A'+1)
		}
	}
	return int(n) - 1
}

// indexByName returns the index of the column with a name, or -1. An exact match wins over a folded one.
func indexByName(header []string, ref string) int {
	exact := slices.IndexFunc(header, func(name string) bool { return strings.EqualFold(strings.TrimSpace(name), ref) })
	if exact >= 0 {
		return exact
	}
	return slices.IndexFunc(header, func(name string) bool { return fold(name) != "" && fold(name) == fold(ref) })
}

// readHeader maps the header's columns to fields: first those that the user has chosen, then the others by
// their names. It fills in the layout even if it returns an error, so that candidate headers can be compared.
func (l *Layout) readHeader(mapped mapping) error {
	names := make([]string, len(l.Header))
	for i, name := range l.Header {
		names[i] = fold(name)
	}
	d := dialectOf(names)
	l.Source = d.source
	l.usualOrder = d.order

	chosenErr := l.addChosenColumns(mapped)
	// A chosen column is not matched by its name too, unless it was chosen as a title, notes or tags.
	for _, c := range l.Columns {
		if c.Index < len(names) && c.Field != "title" && c.Field != "notes" && c.Field != "tags" {
			names[c.Index] = ""
		}
	}
	namedErr := l.addNamedColumns(d, names, mapped)

	slices.SortStableFunc(l.Columns, func(a, b Column) int { return a.Index - b.Index })
	for i, name := range l.Header {
		name = strings.TrimSpace(name)
		isMapped := slices.ContainsFunc(l.Columns, func(c Column) bool { return c.Index == i })
		if name != "" && !isMapped {
			l.Ignored = append(l.Ignored, name)
		}
	}
	if namedErr != nil {
		return namedErr
	}
	return chosenErr
}

func (l *Layout) addColumn(field string, index int) {
	name := strings.TrimSpace(sheet.Row{Cells: l.Header}.Cell(index))
	l.Columns = append(l.Columns, Column{Field: field, Name: name, Index: index})
}

// addChosenColumns adds the columns that the user has chosen. The error is about the last one that is missing.
func (l *Layout) addChosenColumns(mapped mapping) (err error) {
	for _, f := range fields {
		ref := mapped[f.name]
		if ref == "" {
			continue
		}
		index := indexByName(l.Header, ref)
		if index < 0 && l.Format != sheet.JSONL {
			index = parseColumnRef(ref)
		}
		if index < 0 {
			err = problem.Invalid("column", "column_invalid",
				"there is no column %.80q; the header has %s", ref, quoted(l.Header))
			continue
		}
		l.addColumn(f.name, index)
	}
	return err
}

// addNamedColumns adds the best matching column for each field that the user has not mapped. The error
// is about a header in which two columns could be the destination.
func (l *Layout) addNamedColumns(d dialect, names []string, mapped mapping) (err error) {
	// The first pass finds out whether the rows have codes, on which the second one depends.
	for _, pass := range []traits{0, needsCodes} {
		if pass == needsCodes && !l.HasCodes() {
			break
		}
		for i := range fields {
			f := &fields[i]
			_, chosen := mapped[f.name]
			if chosen || f.traits&needsCodes != pass {
				continue
			}
			found := d.columnsFor(f, names)
			if len(found) > 0 {
				l.addColumn(f.name, found[0])
			}
			if len(found) > 1 && f.name == urlField {
				err = problem.Invalid("column", "column_ambiguous",
					"both %q (column %s) and %q (column %s) could be the destination; choose one",
					l.Header[found[0]], sheet.ColumnName(found[0]), l.Header[found[1]], sheet.ColumnName(found[1]))
			}
		}
	}
	return err
}

// columnsFor returns the indexes of the columns whose folded names match a field, best first.
func (d dialect) columnsFor(f *field, names []string) (found []int) {
	for i, name := range names {
		meant, special := d.overrides[name]
		if meant == f.name || !special && f.rank(name) >= 0 {
			found = append(found, i)
		}
	}
	slices.SortStableFunc(found, func(a, b int) int { return f.rank(names[a]) - f.rank(names[b]) })
	return found
}

func quoted(cells []string) string {
	var all []string
	for _, cell := range cells[:min(len(cells), 30)] {
		if len(cell) > 60 {
			cell = strings.ToValidUTF8(cell[:60], "") + "…"
		}
		all = append(all, strconv.Quote(cell))
	}
	return strings.Join(all, ", ")
}
