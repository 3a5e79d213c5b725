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
	// sampleRows is how many non-empty rows are searched for the header. The
	// search ends sooner if the rows so far, empty or not, take sampleBytes of memory.
	sampleRows  = 50
	sampleBytes = 4 << 20
	// maxSearchBytes limits the samples of all of a workbook's sheets together.
	maxSearchBytes = 64 << 20
	// maxHeaderBytes is small, because every listing of import jobs includes their headers.
	maxHeaderBytes = 128 << 10
)

// Hints holds what a user says about a file, to override or to help the detection of its layout.
type Hints struct {
	Format     string   `query:"format" enum:"csv,tsv,xlsx,jsonl,list" doc:"The file's format. By default it is detected from the content."`
	Encoding   string   `query:"encoding" doc:"The encoding of a text file without a BOM, such as gb18030. The default is UTF-8."`
	Sheet      string   `query:"sheet" doc:"The sheet of a workbook to read. The default is the first sheet that has links."`
	Columns    []string `query:"column,explode" doc:"Maps a field to a column, as FIELD=COLUMN with the column's name or letter. FIELD= leaves a field out. May be repeated."`
	HeaderLine string   `query:"header_line" doc:"The number of the line that names the columns, or none. By default it is detected from the content."`
	DateOrder  string   `query:"date_order" enum:"dmy,mdy,ymd" doc:"How to read a date such as 03/04/2025."`
}

func (h Hints) allow(shape sheet.Shape) bool {
	return (h.Format == "" || h.Format == string(shape.Format)) &&
		(h.Sheet == "" || strings.EqualFold(h.Sheet, shape.Sheet))
}

// A Layout says how a file is read: its shape, its header, and the field of each column.
type Layout struct {
	sheet.Shape
	Source      Source   `json:"source,omitempty" doc:"The shortener that exported the file, if its header is recognized: bitly, dub, edgelink, shlink or yourls."`
	OtherSheets []string `json:"other_sheets,omitempty" doc:"The workbook's sheets that are not read."`
	Header      []string `json:"header,omitempty"`
	HeaderLine  int      `json:"header_line,omitempty"`
	FirstLine   int      `json:"first_line" doc:"The first line that can hold a link. The lines above it are skipped."`
	Columns     []Column `json:"columns"`
	Ignored     []string `json:"ignored,omitempty" doc:"The columns that are mapped to no field. The result file still has them."`
	Width       int      `json:"width" doc:"The number of columns."`

	usualOrder, givenOrder sheet.Order
	dates                  map[string]*sheet.DateColumn
}

func (l *Layout) column(field string) (Column, bool) {
	i := slices.IndexFunc(l.Columns, func(c Column) bool { return c.Field == field })
	if i >= 0 {
		return l.Columns[i], true
	}
	return Column{}, false
}

func (l *Layout) has(field string) bool {
	_, found := l.column(field)
	return found
}

// Destinations returns a key that identifies the sheet and the column that the URLs are in.
func (l *Layout) Destinations() string {
	c, _ := l.column(urlField)
	return l.Sheet + "!" + fold(c.title())
}

// HasCodes reports whether the file has a column that gives its links' codes.
func (l *Layout) HasCodes() bool {
	return l.has(codeField) || l.has(shortURLField) || l.has(aliasField)
}

// A sample is the first non-empty rows of a file, read in one of its shapes.
type sample struct {
	shape sheet.Shape
	rows  []sheet.Row
	// err is the error that ended the rows early, if any.
	err error
	// bytes is the size of the cells that were read, blank or not.
	bytes int
	// endsSearch is true if the later sheets are left unread because of [maxSearchBytes].
	endsSearch bool
}

// Find detects a file's layout from its first rows. The order of its dates is not known yet: the caller
// must pass every row to [Layout.ObserveRow], and then call [Layout.ResolveDateOrders].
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
	case slices.ContainsFunc(file.Shapes, hints.allow):
	case hints.Sheet != "" && len(sheets) > 0:
		return nil, problem.Invalid("sheet", "sheet_unknown",
			"the workbook has no sheet %.40q, but %s", hints.Sheet, quoted(sheets))
	default:
		return nil, problem.Invalid("format", "file_unreadable",
			"the file is not in the format %s", cmp.Or(hints.Format, "xlsx"))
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
		return layoutAtHeaderLine(file, hints, mapped)
	}
	samples := samplesOf(file, hints)
	l, err := bestHeader(samples, mapped)
	if l != nil {
		return l, err
	}
	return headerlessLayout(samples, mapped, hints.Format != "")
}

// samplesOf yields a sample for each shape that the hints allow. It keeps none of them, because a
// workbook may have thousands of sheets.
func samplesOf(file *sheet.File, hints Hints) iter.Seq[sample] {
	return func(yield func(sample) bool) {
		bytes := 0
		for i, shape := range file.Shapes {
			if !hints.allow(shape) {
				continue
			}
			r := readSample(file, shape)
			bytes += r.bytes
			r.endsSearch = bytes > maxSearchBytes && i+1 < len(file.Shapes)
			if !yield(r) || r.endsSearch {
				return
			}
		}
	}
}

func readSample(file *sheet.File, shape sheet.Shape) sample {
	r := sample{shape: shape}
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

// bestHeader chooses as the header the row that names the most fields, and among equals the widest. It looks
// no further than the first sheet that has a header, and never past a row with a link. It returns nil if no
// row names a column of URLs.
func bestHeader(samples iter.Seq[sample], mapped mapping) (best *Layout, err error) {
	for r := range samples {
		for _, l := range r.candidates(mapped) {
			headerErr := l.readHeader(mapped)
			if best != nil && best.Shape == l.Shape && r.hasURLs(best, best.FirstLine, l.HeaderLine) {
				break
			}
			if !l.has(urlField) || r.hasURLs(l, 0, l.HeaderLine) {
				continue
			}
			if best == nil || cmp.Or(len(l.Columns)-len(best.Columns), len(l.Header)-len(best.Header)) > 0 {
				best = l
				err = headerErr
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

// looksLikeURL reports whether a cell starts like a URL. It examines only the start, because a cell may be long.
func looksLikeURL(cell string) bool { return urlLike.MatchString(cell[:min(len(cell), 1000)]) }

// hasURLs reports whether any row on the lines [from, before) has a URL in the layout's URL column. When it
// searches from the top, it ignores a URL that is alone in its row, which may be the title of a wider table.
func (r sample) hasURLs(l *Layout, from, before int) bool {
	c, _ := l.column(urlField)
	return slices.ContainsFunc(r.rows, func(row sheet.Row) bool {
		alone := len(row.Cells) == 0 || sheet.Row{Cells: row.Cells[1:]}.Blank()
		return row.Line >= from && row.Line < before && looksLikeURL(row.Cell(c.Index)) &&
			(!alone || from > 0 || len(l.Header) == 1)
	})
}

// candidates returns a layout for each row that could be the header. If the user has chosen the URL
// column by its letter or number, only the rows above its first URL qualify, and so does having no header.
func (r sample) candidates(mapped mapping) (all []*Layout) {
	ref := mapped[urlField]
	at := parseColumnRef(ref)
	hasName := func(row sheet.Row) bool { return indexByName(row.Cells, ref) >= 0 }
	if at >= 0 && !slices.ContainsFunc(r.rows, hasName) {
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
