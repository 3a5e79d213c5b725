package columns

import (
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
	"github.com/edgelink/edgelink/internal/problem"
)

// separator returns one that makes a list's lines look like rows, from a line on. Where
// some lines lack it, it is a part of the others' URLs; a tab never is.
func (r reading) separator(first int) string {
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

// attempt is text that is meant as a URL, and so is no title even if it is a bad one.
var attempt = regexp.MustCompile(`^\s*[a-zA-Z]+:\S|^\S*[./]\S*$`)

// withoutHeader takes a file that has URLs and nothing else, and refuses any other.
func withoutHeader(readings iter.Seq[reading], mapped mapping, isList bool) (*Layout, error) {
	for r := range readings {
		first := r.firstWithURL()
		if first < 0 || len(mapped) > 0 || r.shape.Separator != "" || r.shape.Format == sheet.JSONL {
			continue
		}
		at := slices.IndexFunc(r.rows[first].Cells, looksLikeURL)
		if !r.hasOnly(at, first) || r.shape.Format == sheet.List && !isList && r.separator(first) != "" {
			continue
		}
		for first > 0 && attempt.MatchString(r.rows[first-1].Cell(at)) {
			first--
		}
		return &Layout{
			Shape:     r.shape,
			FirstLine: r.rows[first].Line,
			Columns:   []Column{{Field: urlField, Index: at}},
		}, nil
	}
	return nil, noURLColumn(readings, mapped[urlField])
}

// hasOnly reports whether all other columns are empty, from a row on.
func (r reading) hasOnly(column, first int) bool {
	for _, row := range r.rows[first:] {
		for i, cell := range row.Cells {
			if i != column && strings.TrimSpace(cell) != "" {
				return false
			}
		}
	}
	return true
}

func noURLColumn(readings iter.Seq[reading], ref string) error {
	var (
		widest sheet.Row
		first  *reading
	)
	suggestion := "NAME"
	for r := range readings {
		if first == nil {
			first = &r
		}
		if r.endsSearch {
			return problem.Invalid("sheet", "sheet_unknown",
				"no sheet up to %.40q has a column of URLs, and the search ends after %d MiB. Name one with --sheet",
				r.shape.Sheet, maxSearchBytes>>20)
		}
		for _, row := range r.rows {
			if len(row.Cells) > len(widest.Cells) {
				widest = row
			}
			if at := slices.IndexFunc(row.Cells, looksLikeURL); at >= 0 && len(row.Cells) == len(widest.Cells) {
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
		return problem.Invalid(
			"column",
			"column_invalid",
			"no column %.80q has URLs; the file begins with %s",
			ref,
			quoted(widest.Cells),
		)
	}
	advice := "--column url=" + suggestion
	if suggestion == "A" && first.shape.Format == sheet.List {
		advice = fmt.Sprintf(
			"--format list if each whole line is a URL, or --column url=A if only %.100q is",
			widest.Cell(0),
		)
	}
	return problem.Invalid(
		"column",
		"column_missing",
		"no column is named like url or 长链接; the file has %s. Add %s",
		quoted(widest.Cells),
		advice,
	)
}
