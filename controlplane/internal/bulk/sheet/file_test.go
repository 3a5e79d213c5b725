package sheet_test

import (
	"archive/zip"
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
)

func save(t *testing.T, data string) *os.File {
	file, err := os.Create(filepath.Join(t.TempDir(), "file"))
	require.NoError(t, err)
	t.Cleanup(func() { _ = file.Close() })
	_, err = file.WriteString(data)
	require.NoError(t, err)
	return file
}

// read takes text as separated by commas, and a workbook's first sheet.
func read(t *testing.T, data string) (rows []sheet.Row, _ error) {
	f, err := sheet.Open(save(t, data), "")
	if err != nil {
		return nil, err
	}
	defer f.Close()
	commas := slices.IndexFunc(f.Shapes, func(s sheet.Shape) bool { return s.Separator == "," })
	for r, err := range f.Rows(f.Shapes[max(0, commas)]) {
		if err != nil {
			return nil, err
		}
		rows = append(rows, r)
	}
	return rows, nil
}

func write(t *testing.T, format sheet.Format, rows ...[]any) string {
	var out strings.Builder
	w := sheet.NewWriter(&out, sheet.ShapeOf(format))
	for _, cells := range rows {
		require.NoError(t, w.Row(cells...))
	}
	require.NoError(t, w.Close())
	return out.String()
}

// withSheet returns a workbook whose one sheet is the given XML.
func withSheet(t *testing.T, xml string) string {
	return withParts(t, map[string]string{firstSheet: xml})
}

func TestRowsKeepTheirLinesWhateverTheQuotes(t *testing.T) {
	for _, end := range []string{"\n", "\r\n", "\r"} {
		rows, err := read(
			t,
			strings.ReplaceAll("a,\"two\nlines\"\n\n5\" disk, \"b, c\"\n\"Big\" sale,d\n\nlast", "\n", end),
		)
		require.NoError(t, err)
		assert.Equal(t, []sheet.Row{
			{Line: 1, Cells: []string{"a", "two\nlines"}},
			{Line: 3},
			{Line: 4, Cells: []string{`5" disk`, "b, c"}},
			{
				Line:  5,
				Cells: []string{`"Big" sale`, "d"},
				Flaw:  "a cell begins with a quote, and does not end with it",
			},
			{Line: 6},
			{Line: 7, Cells: []string{"last"}},
		}, rows)
	}
}

func TestAFilePastALimitOrBrokenIsRefusedWithItsCause(t *testing.T) {
	var bomb bytes.Buffer
	archive := zip.NewWriter(&bomb)
	_, err := archive.CreateRaw(&zip.FileHeader{Name: "xl/worksheets/sheet1.xml", UncompressedSize64: 3 << 30})
	require.NoError(t, err)
	require.NoError(t, archive.Close())
	const row = `<row><c><v>1</v></c></row>`
	for cause, data := range map[string]string{
		"line 2 has a cell of more than 128 KiB": "a\n" + strings.Repeat("x", 129<<10),
		"the row on line 2 has more than 1 MiB":  "a\n" + strings.Repeat("x", 2<<20),
		"line 1 has more than 1000 columns":      strings.Repeat(",", 1000),
		"a quote on line 2 opens a cell":         "a\n\"b,c\nd,e\n",
		"a quote on line 1 opens a row of more":  `"` + strings.Repeat(strings.Repeat("x", 1023)+"\n", 1025),
		"line 2 is not UTF-8 text; choose the":   "a\n\xb3\xa4\xc1\xb4\xbd\xd3\n",
		"a JSON array":                           `[{"url": "a"}]`,
		".xls workbook":                          "\xd0\xcf\x11\xe0",
		"unpacks to more than 2 GiB":             bomb.String(),
		"a text or an XML tag of more than 4 MiB": withSheet(t,
			"<worksheet><sheetData><row>"+strings.Repeat(" ", 5<<20)),
		"not a whole .xlsx workbook: XML syntax": withSheet(t,
			"<worksheet><sheetData>"+row+"<&>"+row+row+"</sheetData></worksheet>"),
		"not a whole .xlsx workbook: zip: not a ": write(t, sheet.XLSX, []any{"a"})[:300],
	} {
		_, err := read(t, data)
		assert.ErrorContains(t, err, cause)
	}
}

func TestNoCellBecomesAFormula(t *testing.T) {
	texts := []string{
		"=1+1",
		" @SUM(A1)",
		"-2+3+cmd|' /C calc'!A0",
		"＝满减",
		"+86 138-0013-8000",
		"007",
		"a_x0041_ <b> & \"c\"\n",
	}
	rows, err := read(t, write(t, sheet.CSV, sheet.Cells(texts)))
	require.NoError(t, err)
	for i, cell := range rows[0].Cells {
		assert.Equal(t, i < 4, cell[0] == '\'', cell)
		assert.Equal(t, texts[i], sheet.Unguard(cell))
	}

	book := write(
		t,
		sheet.XLSX,
		append(sheet.Cells(texts), int64(7), time.Date(2031, 3, 14, 18, 30, 5, 0, time.FixedZone("", 3600))),
	)
	rows, err = read(t, book)
	require.NoError(t, err)
	assert.Equal(t, append(texts, "7", "2031-03-14 18:30:05"), rows[0].Cells)
	opened, err := excelize.OpenReader(strings.NewReader(book))
	require.NoError(t, err)
	formula, err := opened.GetCellFormula("Sheet1", "A1")
	assert.Equal(t, []any{"", nil}, []any{formula, err})
}

func TestCellsAreAddedToASheetOfAnyMake(t *testing.T) {
	original := withSheet(
		t,
		`<x:worksheet xmlns:x="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><x:sheetData>`+
			`<x:row/><x:row><x:c><x:v>1</x:v></x:c></x:row>`+
			`<x:row r="5" spans="1:3"><x:c r="A5"><x:v>2</x:v></x:c><x:c r="B5" s="1"/><x:c r="C5" s="1"/></x:row>`+
			`</x:sheetData><x:rowBreaks/></x:worksheet>`,
	)
	rows, err := read(t, original)
	require.NoError(t, err)
	var out strings.Builder
	require.NoError(
		t,
		sheet.Extension{Width: 1, Names: []any{"line"}, Rows: func(yield func(sheet.Extended, error) bool) {
			for _, r := range rows {
				if !r.Blank() && !yield(sheet.Extended{Row: r, Added: []any{int64(r.Line)}}, nil) {
					return
				}
			}
		}}.WriteWorkbook(&out, strings.NewReader(original), int64(len(original)), "Sheet1"),
	)
	rows, err = read(t, out.String())
	require.NoError(t, err)
	assert.Equal(
		t,
		[]sheet.Row{{Line: 2, Cells: []string{"1", "2"}}, {Line: 5, Cells: []string{"2", "5"}}},
		slices.DeleteFunc(rows, sheet.Row.Blank),
	)
}
