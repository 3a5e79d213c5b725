package columns

import (
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
	"github.com/edgelink/edgelink/internal/problem"
)

// separator returns the separator that a list's lines seem to use from the row first on, or "". A character
// that only some lines have is taken to be part of their URLs, except for a tab, which never is.
func (r sample) separator(first int) string {
	for _, separator := range []string{"\t", ";", ",", "|"} {
		n := 0
		for _, row := range r.rows[first:] {
			if strings.Contains(strings.TrimSpace(row.Cell(0)), separator) {
				n++
			}
		}
		if n == len(r.rows)-first || n > 0 && separator == "\t" {
			return separator
		}
	}
	return ""
}

// intendedURL matches text that is meant as a URL. Such text is a row, not a title, even if the URL is invalid.
var intendedURL = regexp.MustCompile(`^\s*[a-zA-Z]+:\S|^\S*[./]\S*$`)

// headerlessLayout returns the layout of a file that has one column of URLs and nothing else.
// It refuses any other file.
func headerlessLayout(samples iter.Seq[sample], mapped mapping, isList bool) (*Layout, error) {
	for r := range samples {
		first := r.firstWithURL()
		if first < 0 || len(mapped) > 0 || r.shape.Separator != "" || r.shape.Format == sheet.JSONL {
			continue
		}
		at := slices.IndexFunc(r.rows[first].Cells, looksLikeURL)
		if !r.hasOnly(at, first) || r.shape.Format == sheet.List && !isList && r.separator(first) != "" {
			continue
		}
		for first > 0 && intendedURL.MatchString(r.rows[first-1].Cell(at)) {
			first--
		}
		return &Layout{
			Shape:     r.shape,
			FirstLine: r.rows[first].Line,
			Columns:   []Column{{Field: urlField, Index: at}},
		}, nil
	}
	return nil, noURLColumn(samples, mapped[urlField])
}

// hasOnly reports whether all other columns are empty, from a row on.
func (r sample) hasOnly(column, first int) bool {
	for _, row := range r.rows[first:] {
		for i, cell := range row.Cells {
			if i != column && strings.TrimSpace(cell) != "" {
				return false
			}
		}
	}
	return true
}

// noURLColumn returns the error for a file in which no column of URLs was found, with advice on what to do.
func noURLColumn(samples iter.Seq[sample], ref string) error {
	var (
		widest sheet.Row
		first  *sample
	)
	suggestion := ""
	for r := range samples {
		if first == nil {
			first = &r
		}
		if r.endsSearch {
			return problem.Invalid("sheet", "sheet_unknown",
				"no sheet up to %.40q has a column of URLs, and the search ends after %d MiB; choose a sheet",
				r.shape.Sheet, maxSearchBytes>>20)
		}
		for _, row := range r.rows {
			if len(row.Cells) > len(widest.Cells) {
				widest = row
			}
			at := slices.IndexFunc(row.Cells, looksLikeURL)
			if at >= 0 && len(row.Cells) == len(widest.Cells) {
				suggestion = sheet.ColumnName(at)
			}
		}
	}
	switch {
	case first.err != nil:
		return first.err
	case widest.Cells == nil:
		return problem.Invalid("", "file_empty", "the file has no rows")
	case ref != "":
		return problem.Invalid("column", "column_invalid",
			"no column %.80q has URLs; the file begins with %s", ref, quoted(widest.Cells))
	case suggestion == "":
		return problem.Invalid("column", "column_missing",
			"no column is named like url or 长链接; the file has %s; choose the one with the destinations",
			quoted(widest.Cells))
	case suggestion == "A" && first.shape.Format == sheet.List:
		return problem.Invalid("column", "column_missing",
			"no column is named like url or 长链接; the file has %s; "+
				"choose the list format if each whole line is a URL, or column A if only %.100q is",
			quoted(widest.Cells), widest.Cell(0))
	}
	return problem.Invalid("column", "column_missing",
		"no column is named like url or 长链接; the file has %s; choose the one with the destinations, such as column %s",
		quoted(widest.Cells), suggestion)
}
