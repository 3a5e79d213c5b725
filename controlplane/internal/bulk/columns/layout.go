package columns

import (
	"cmp"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
	"github.com/edgelink/edgelink/internal/problem"
)

const (
	// sampleRows is how many rows that are not empty are searched for the header. The
	// search ends sooner if the rows so far, empty or not, take sampleBytes of memory.
	sampleRows  = 50
	sampleBytes = 4 << 20
	// maxSearchBytes is for the samples of all a workbook's sheets together.
	maxSearchBytes = 64 << 20
	// maxHeaderBytes is small, as a job has its header with it wherever it is listed.
	maxHeaderBytes = 128 << 10
)

// Hints is what a user says of a file, where it does not speak for itself.
type Hints struct {
	Format     string   `query:"format" enum:"csv,tsv,xlsx,jsonl,list" doc:"Without it, the file's content tells."`
	Encoding   string   `query:"encoding" doc:"That of text without a BOM, such as gb18030. Without it, UTF-8."`
	Sheet      string   `query:"sheet" doc:"Of a workbook. Without it, the first that has links."`
	Columns    []string `query:"column,explode" doc:"FIELD=COLUMN, by the column's name or letter. FIELD= leaves a field out. May be repeated."`
	HeaderLine string   `query:"header_line" doc:"The number of the line that names the columns, or none. Without it, the file's content tells."`
	DateOrder  string   `query:"date_order" enum:"dmy,mdy,ymd" doc:"How to read a date such as 03/04/2025."`
}

func (h Hints) admit(shape sheet.Shape) bool {
	return (h.Format == "" || h.Format == string(shape.Format)) &&
		(h.Sheet == "" || strings.EqualFold(h.Sheet, shape.Sheet))
}

// A Layout is a file as it has been understood.
type Layout struct {
	sheet.Shape
	Source      Source   `json:"source,omitempty" doc:"bitly, dub, edgelink, shlink or yourls, if the header is theirs."`
	OtherSheets []string `json:"other_sheets,omitempty" doc:"Those that are not read."`
	Header      []string `json:"header,omitempty"`
	HeaderLine  int      `json:"header_line,omitempty"`
	FirstLine   int      `json:"first_line" doc:"The lines above it are no links."`
	Columns     []Column `json:"columns"`
	Ignored     []string `json:"ignored,omitempty" doc:"The columns that stand for no field. They are in the result all the same."`
	Width       int      `json:"width" doc:"The number of columns."`

	usualOrder, givenOrder sheet.Order
	dates                  map[string]*sheet.DateColumn
}

func (l *Layout) column(field string) (Column, bool) {
	if i := slices.IndexFunc(l.Columns, func(c Column) bool { return c.Field == field }); i >= 0 {
		return l.Columns[i], true
	}
	return Column{}, false
}

func (l *Layout) has(field string) bool {
	_, found := l.column(field)
	return found
}

// Destinations names the sheet and the column that the URLs are in.
func (l *Layout) Destinations() string {
	c, _ := l.column(urlField)
	return l.Sheet + "!" + fold(c.title())
}

// HasCodes reports whether rows can say where their links are to be.
func (l *Layout) HasCodes() bool {
	return l.has(codeField) || l.has(shortURLField) || l.has(aliasField)
}

// A reading is the start of a file in one of its shapes.
type reading struct {
	shape sheet.Shape
	rows  []sheet.Row
	// err is what ended the rows early.
	err error
	// bytes is the size of the cells that were read, blank or not.
	bytes int
	// endsSearch is true if the later sheets are left unread because of [maxSearchBytes].
	endsSearch bool
}

// Find works out a file's layout from its first rows. [Layout.See] must then be shown
// them all, and [Layout.Settle] be called.
func Find(file *sheet.File, hints Hints) (*Layout, error) {
	mapped, err := parseMapping(hints.Columns)
	if err != nil {
		return nil, err
	}
	var sheets []string
	for _, shape := range file.Shapes {
		if shape.Sheet != "" {
			sheets = append(sheets, shape.Sheet)
		}
	}
	switch {
	case slices.ContainsFunc(file.Shapes, hints.admit):
	case hints.Sheet != "" && len(sheets) > 0:
		return nil, problem.Invalid(
			"sheet",
			"sheet_unknown",
			"the workbook has no sheet %.40q, but %s",
			hints.Sheet,
			quoted(sheets),
		)
	default:
		return nil, problem.Invalid(
			"format",
			"file_unreadable",
			"the file is not in the format %s",
			cmp.Or(hints.Format, "xlsx"),
		)
	}
	l, err := findHeader(file, hints, mapped)
	if err != nil {
		return nil, err
	}
	if len(strings.Join(l.Header, "")) > maxHeaderBytes {
		return nil, sheet.TooLarge("the header on line %d has more than %d KiB", l.HeaderLine, maxHeaderBytes>>10)
	}
	l.OtherSheets = slices.DeleteFunc(sheets, func(name string) bool { return name == l.Sheet })
	l.givenOrder = sheet.Order(hints.DateOrder)
	l.dates = map[string]*sheet.DateColumn{}
	return l, nil
}

func findHeader(file *sheet.File, hints Hints, mapped mapping) (*Layout, error) {
	if hints.HeaderLine != "" {
		return atHeaderLine(file, hints, mapped)
	}
	readings := readingsOf(file, hints)
	if l, err := byHeader(readings, mapped); l != nil {
		return l, err
	}
	return withoutHeader(readings, mapped, hints.Format != "")
}

// readingsOf yields a reading for each shape that the hints admit. It keeps none, as a
// workbook may have thousands of sheets.
func readingsOf(file *sheet.File, hints Hints) iter.Seq[reading] {
	return func(yield func(reading) bool) {
		bytes := 0
		for i, shape := range file.Shapes {
			if !hints.admit(shape) {
				continue
			}
			r := sample(file, shape)
			bytes += r.bytes
			r.endsSearch = bytes > maxSearchBytes && i+1 < len(file.Shapes)
			if !yield(r) || r.endsSearch {
				return
			}
		}
	}
}

func sample(file *sheet.File, shape sheet.Shape) reading {
	r := reading{shape: shape}
	bytes := 0
	for row, err := range file.Rows(shape) {
		r.err = err
		if err == nil && !row.Blank() {
			r.rows = append(r.rows, row)
		}
		bytes += row.Bytes()
		if len(row.Cells) > 0 {
			r.bytes += row.Bytes()
		}
		if bytes > sampleBytes && r.rows == nil && err == nil {
			r.err = problem.Invalid("", "file_empty", "the file has nothing in its first %d lines", row.Line)
		}
		if len(r.rows) == sampleRows || bytes > sampleBytes || shape.Format == sheet.JSONL {
			break
		}
	}
	return r
}

// byHeader takes the row that names the most fields, and among equals the widest. It
// goes no further than the first sheet that has one, and never past a row with a link.
func byHeader(readings iter.Seq[reading], mapped mapping) (best *Layout, err error) {
	for r := range readings {
		for _, l := range r.candidates(mapped) {
			flaw := l.readHeader(mapped)
			if best != nil && best.Shape == l.Shape && r.hasURLs(best, best.FirstLine, l.HeaderLine) {
				break
			}
			if l.has(urlField) && !r.hasURLs(l, 0, l.HeaderLine) &&
				(best == nil || cmp.Or(len(l.Columns)-len(best.Columns), len(l.Header)-len(best.Header)) > 0) {
				best = l
				err = flaw
			}
		}
		if best != nil && best.Sheet != "" {
			break
		}
	}
	return best, err
}

var urlLike = regexp.MustCompile(
	`^(?i)[\s\x{200b}]*(?:[a-z][a-z0-9+.-]*://|[\pL\d-]+(?:\.[\pL\d-]+)*\.[a-z]{2,}(?:[/?#:]|\s*$))`,
)

// looksLikeURL needs only the start of a cell, which may be long.
func looksLikeURL(cell string) bool { return urlLike.MatchString(cell[:min(len(cell), 1000)]) }

// hasURLs reports whether a row between two lines is a link by the layout. A URL with
// nothing beside it may be the title of a wider table.
func (r reading) hasURLs(l *Layout, from, before int) bool {
	c, _ := l.column(urlField)
	return slices.ContainsFunc(r.rows, func(row sheet.Row) bool {
		alone := len(row.Cells) == 0 || sheet.Row{Cells: row.Cells[1:]}.Blank()
		return row.Line >= from && row.Line < before && looksLikeURL(row.Cell(c.Index)) &&
			(!alone || from > 0 || len(l.Header) == 1)
	})
}

// candidates returns a layout for each row that could be the header. If the user has
// pointed at the destinations, it is the one above them.
func (r reading) candidates(mapped mapping) (all []*Layout) {
	ref := mapped[urlField]
	if at := position(
		ref,
	); at >= 0 &&
		!slices.ContainsFunc(r.rows, func(row sheet.Row) bool { return indexByName(row.Cells, ref) >= 0 }) {
		first := slices.IndexFunc(r.rows, func(row sheet.Row) bool { return looksLikeURL(row.Cell(at)) })
		if first < 0 || r.shape.Separator != "" && len(r.rows[first].Cells) == 1 ||
			r.shape.Format == sheet.List && r.separator(first) != "" {
			return nil
		}
		all = append(all, &Layout{Shape: r.shape, FirstLine: r.rows[0].Line})
		r.rows = r.rows[:first]
	}
	for _, row := range r.rows {
		if !slices.ContainsFunc(row.Cells, func(cell string) bool { return strings.Contains(cell, "://") }) {
			all = append(all, &Layout{Shape: r.shape, Header: row.Cells, HeaderLine: row.Line, FirstLine: row.Line + 1})
		}
	}
	return all
}
