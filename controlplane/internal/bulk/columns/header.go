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

// A Column is one that stands for a field.
type Column struct {
	Field     string      `json:"field"`
	Name      string      `json:"name" doc:"As in the header."`
	Index     int         `json:"index" doc:"From 0."`
	DateOrder sheet.Order `json:"date_order,omitempty"`
}

func (c Column) title() string { return cmp.Or(c.Name, sheet.ColumnName(c.Index)) }

// fold leaves the letters and digits of a name, up to any remark in brackets.
func fold(name string) string {
	name, _, _ = strings.Cut(strings.ToLower(width.Fold.String(name)), "(")
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return -1
	}, name)
}

// A mapping has the columns that the user has named, by field. An empty one is none.
type mapping map[string]string

func parseMapping(pairs []string) (mapping, error) {
	m := mapping{}
	for _, pair := range pairs {
		name, column, ok := strings.Cut(pair, "=")
		i := slices.IndexFunc(fields, func(f field) bool { return f.rank(fold(name)) >= 0 })
		if !ok || i < 0 {
			return nil, problem.Invalid(
				"column",
				"column_invalid",
				"%.80q is not FIELD=COLUMN with one of the fields %s",
				pair,
				strings.Join(Fields(), ", "),
			)
		}
		if _, again := m[fields[i].name]; again {
			return nil, problem.Invalid("column", "column_twice", "two columns are chosen for %s", fields[i].name)
		}
		m[fields[i].name] = strings.TrimSpace(column)
	}
	return m, nil
}

var letters = regexp.MustCompile(`^[A-Za-z]{1,2}$`)

// position reads a column's letter, or its number from 1. It is -1 for other text.
func position(ref string) int {
	n, _ := strconv.ParseUint(ref, 10, 10)
	if letters.MatchString(ref) {
		for _, letter := range strings.ToUpper(ref) {
			n = n*26 + uint64(letter-'A'+1)
		}
	}
	return int(n) - 1
}

func indexByName(header []string, ref string) int {
	if i := slices.IndexFunc(
		header,
		func(name string) bool { return strings.EqualFold(strings.TrimSpace(name), ref) },
	); i >= 0 {
		return i
	}
	return slices.IndexFunc(header, func(name string) bool { return fold(name) != "" && fold(name) == fold(ref) })
}

// readHeader fills in what the header says. Its error is for a header that is found,
// and will not do.
func (l *Layout) readHeader(mapped mapping) (err error) {
	names := make([]string, len(l.Header))
	for i, name := range l.Header {
		names[i] = fold(name)
	}
	d := dialectOf(names)
	l.Source = d.source
	l.usualOrder = d.order
	take := func(f *field, i int) {
		l.Columns = append(
			l.Columns,
			Column{Field: f.name, Name: strings.TrimSpace(sheet.Row{Cells: l.Header}.Cell(i)), Index: i},
		)
	}
	for i := range fields {
		ref := mapped[fields[i].name]
		if ref == "" {
			continue
		}
		at := indexByName(l.Header, ref)
		if at < 0 && l.Format != sheet.JSONL {
			at = position(ref)
		}
		if at < 0 {
			err = problem.Invalid(
				"column",
				"column_invalid",
				"there is no column %.80q; the header has %s",
				ref,
				quoted(l.Header),
			)
			continue
		}
		take(&fields[i], at)
	}
	for _, c := range l.Columns {
		if c.Index < len(names) && c.Field != "title" && c.Field != "notes" && c.Field != "tags" {
			names[c.Index] = ""
		}
	}
	for _, ofOld := range []traits{0, ofOldLink} {
		if ofOld != 0 && !l.HasCodes() {
			break
		}
		for i := range fields {
			f := &fields[i]
			if _, given := mapped[f.name]; given || f.traits&ofOldLink != ofOld {
				continue
			}
			found := d.columnsFor(f, names)
			if len(found) > 0 {
				take(f, found[0])
			}
			if len(found) > 1 && f.name == urlField {
				err = problem.Invalid(
					"column",
					"column_ambiguous",
					"both %q and %q could be the destination; add --column url=%s or --column url=%s",
					l.Header[found[0]],
					l.Header[found[1]],
					sheet.ColumnName(found[0]),
					sheet.ColumnName(found[1]),
				)
			}
		}
	}
	slices.SortStableFunc(l.Columns, func(a, b Column) int { return a.Index - b.Index })
	for i, name := range l.Header {
		if name = strings.TrimSpace(
			name,
		); name != "" &&
			!slices.ContainsFunc(l.Columns, func(c Column) bool { return c.Index == i }) {
			l.Ignored = append(l.Ignored, name)
		}
	}
	return err
}

// columnsFor returns those that a field could have, the best first.
func (d dialect) columnsFor(f *field, names []string) (found []int) {
	for i, name := range names {
		if meant, special := d.means[name]; meant == f.name || !special && f.rank(name) >= 0 {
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
