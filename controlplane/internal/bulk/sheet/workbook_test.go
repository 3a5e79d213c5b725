package sheet_test

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/klauspost/compress/zip"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
)

// withParts returns a workbook of one sheet in which some parts are replaced or added.
func withParts(t *testing.T, parts map[string]string) string {
	book := write(t, sheet.XLSX, []any{"a"})
	in, err := zip.NewReader(strings.NewReader(book), int64(len(book)))
	require.NoError(t, err)
	var data strings.Builder
	out := zip.NewWriter(&data)
	for name, content := range parts {
		part, err := out.Create(name)
		require.NoError(t, err)
		_, err = io.WriteString(part, content)
		require.NoError(t, err)
	}
	for _, f := range in.File {
		if _, replaced := parts[f.Name]; !replaced {
			require.NoError(t, out.Copy(f))
		}
	}
	require.NoError(t, out.Close())
	return data.String()
}

const (
	firstSheet = "xl/worksheets/sheet1.xml"
	namespace  = ` xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"`
)

func sheetOf(rows, rest string) string {
	return "<worksheet" + namespace + "><sheetData>" + rows + "</sheetData>" + rest + "</worksheet>"
}

// A repeated import finds its rows by their text, and stored imports have the text that
// excelize gave with these options.
func TestCellsReadAsExcelizeReadsThem(t *testing.T) {
	numbers := strings.Fields(`0 -0 7 -7 007 1.50 2.5 -0.4 0.5 1 62 62.5 13800138000 1.38E10 1e-7 1E+21
		0.30000000000000004 123456789012345678 100000000000000000000 -1234567890.1234567 47921 47921.770833333336
		47921.7708391204 47921.999999 2958465.5 1_000 #N/A text`)
	var rows strings.Builder
	for style := range 4 {
		for _, n := range numbers {
			// A repeated import ignores dates in the calendar's first two months.
			if days, err := strconv.ParseFloat(n, 64); style == 1 && err == nil && days >= 0 && days < 62 {
				continue
			}
			fmt.Fprintf(&rows, `<row><c s="%d"><v>%s</v></c></row>`, style, n)
		}
		fmt.Fprintf(&rows, `<row><c s="%d" t="s"><v>0</v></c><c s="%[1]d" t="s"><v> 1 </v></c><c t="s"><v>2</v></c>`+
			`<c s="%[1]d" t="s"><v>3</v></c><c t="s"/><c s="%[1]d" t="b"><v>1</v></c><c t="b"><v>0</v></c>`+
			`<c s="%[1]d" t="str"><f>A1</f><v>07_x0041_</v></c><c t="e"><v>#REF!</v></c>`+
			`<c s="%[1]d" t="inlineStr"><is><r><t>4</t></r><r><t>2</t></r></is></c>`+
			`<c><f>A1</f></c><c s="1"/></row>`, style)
	}
	rows.WriteString(`<row r="200"><c r="C200" s="1" t="d"><v>2031-03-04T18:30:00.000Z</v></c>` +
		`<c s="1" t="d"><v>2031-03-04T18:30:00</v></c><c s="99"><v>1.0</v></c></row>`)
	for _, properties := range []string{"", `<workbookPr date1904="1"/>`} {
		if properties != "" { // excelize shifts an ISO date by four years in such a workbook
			text, _, _ := strings.Cut(rows.String(), `<row r="200">`)
			rows.Reset()
			rows.WriteString(text)
		}
		book := withParts(t, map[string]string{
			firstSheet: sheetOf(rows.String(), ""),
			"xl/workbook.xml": "<workbook" + namespace +
				` xmlns:r="http://schemas.openxmlformats.org/officeDocument/2006/relationships">` + properties +
				`<sheets><sheet name="Sheet1" sheetId="1" r:id="rId1"/></sheets></workbook>`,
			"xl/styles.xml": "<styleSheet" + namespace + ">" +
				`<numFmts><numFmt numFmtId="164" formatCode="0000"/></numFmts>` +
				`<cellStyleXfs><xf numFmtId="14"/></cellStyleXfs>` +
				`<cellXfs><xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="164"/><xf numFmtId="999"/>` +
				`</cellXfs></styleSheet>`,
			"xl/sharedStrings.xml": "<sst" + namespace + ">" +
				`<si><t xml:space="preserve"> a &amp; b_x000D__x005F_x0041_</t></si>` +
				`<si><r><rPr><b/></rPr><t>東</t></r><r><t><![CDATA[<京>]]></t></r><rPh><t>トウ</t></rPh></si>` +
				`<si/><si><t>7</t></si></sst>`,
		})
		options := excelize.Options{ShortDatePattern: "yyyy-mm-dd hh:mm:ss"}
		reference, err := excelize.OpenReader(strings.NewReader(book), options)
		require.NoError(t, err)
		want, err := reference.GetRows("Sheet1")
		require.NoError(t, err)
		got, err := read(t, book)
		require.NoError(t, err)
		require.Len(t, got, len(want))
		for i, row := range got {
			assert.Equal(t, want[i], row.Cells, "line %d %s", row.Line, properties)
		}
	}
}

func TestHyperlinksComeWithTheirRows(t *testing.T) {
	const label = `<c t="str"><v>Open</v></c>`
	rows, err := read(t, withParts(t, map[string]string{
		firstSheet: sheetOf(`<row>`+label+`</row><row>`+label+`</row>`+
			`<row><c t="str"><f t="shared" si="0">HYPERLINK("https://c.example/","Open")</f><v>Open</v></c></row>`+
			`<row><c t="str"><f t="shared" si="0"/><v>Open</v></c></row>`,
			`<hyperlinks><hyperlink ref="B2" r:id="b" location="top"/><hyperlink ref="A1:C2" r:id="a"/>`+
				`<hyperlink ref="B1" location="Sheet1!A1"/></hyperlinks>`),
		"xl/worksheets/_rels/sheet1.xml.rels": `<Relationships>` +
			`<Relationship Id="a" Target="https://a.example/?x&amp;y"/>` +
			`<Relationship Id="b" Target="https://b.example/"/></Relationships>`,
	}))
	require.NoError(t, err)
	var targets []map[int]string
	for _, row := range rows {
		targets = append(targets, row.Targets)
	}
	assert.Equal(t, []map[int]string{
		{0: "https://a.example/?x&y"}, {0: "https://a.example/?x&y", 1: "https://b.example/#top"},
		{0: "https://c.example/"}, {0: ""},
	}, targets)
}

func TestABrokenWorkbookIsRefusedWithItsCause(t *testing.T) {
	twoSheets := `<workbook><sheets><sheet name="a" r:id="rId1"/><sheet name="b" r:id="rId1"/></sheets></workbook>`
	for cause, parts := range map[string]map[string]string{
		`refers to the text "3", which is missing`: {firstSheet: sheetOf(`<row><c t="s"><v>3</v></c></row>`, "")},
		`row "1" follows row 2`:                    {firstSheet: sheetOf(`<row r="2"/><row r="1"/>`, "")},
		`"1A" names no cell`:                       {firstSheet: sheetOf(`<row><c r="1A"/></row>`, "")},
		`unexpected end tag "row"`:                 {firstSheet: sheetOf(`<row><c></row>`, "")},
		"unexpected EOF":                           {firstSheet: "<worksheet><sheetData><row/>"},
		"an XML name of more than 256 bytes":       {firstSheet: "<" + strings.Repeat("a", 257) + "/>"},
		`the sheet "b" shares its cells`:           {"xl/workbook.xml": twoSheets},
	} {
		_, err := read(t, withParts(t, parts))
		assert.ErrorContains(t, err, cause)
	}
}

func TestAddedCellsLeaveTheRestOfTheSheetAsItWas(t *testing.T) {
	// More than 4 MiB of formatted rows without cells follow the table.
	emptyRows := strings.Repeat(`<row ht="15.75" customHeight="1"/>`, 130_000)
	const (
		start = `<?xml version="1.0" encoding="%s"?>` + "\n" + `<worksheet><dimension ref="A1:%s1"/><sheetData>`
		cell  = `<c t="str"><v>caf%s<![CDATA[</row>]]></v></c><!-- </row> -->`
		end   = `</sheetData><pageMargins left='1'/></worksheet>`
	)
	original := withSheet(t, fmt.Sprintf(start+"<row>"+cell+"</row>", "ISO-8859-1", "A", "\xe9")+emptyRows+end)
	rows, err := read(t, original)
	require.NoError(t, err)
	require.Equal(t, []string{"café</row>"}, rows[0].Cells)

	var out strings.Builder
	extension := sheet.Extension{Width: 1, Names: []any{"n"}, Rows: func(yield func(sheet.Extended, error) bool) {
		yield(sheet.Extended{Row: rows[0], Added: []any{int64(7)}}, nil)
	}}
	require.NoError(t, extension.WriteWorkbook(&out, strings.NewReader(original), int64(len(original)), "Sheet1"))
	result, err := zip.NewReader(strings.NewReader(out.String()), int64(out.Len()))
	require.NoError(t, err)
	part, err := result.Open(firstSheet)
	require.NoError(t, err)
	text, err := io.ReadAll(part)
	require.NoError(t, err)
	assert.Equal(t, fmt.Sprintf(start+"<row>"+cell, "UTF-8", "B", "é")+
		`<c r="B1"><v>7</v></c></row>...`+end, strings.Replace(string(text), emptyRows, "...", 1))
}

func TestSeparatorsInQuotesAreNoColumns(t *testing.T) {
	commas := strings.Repeat(",", 2000)
	rows, err := read(t, `"a""`+commas+"\n"+commas+`",b`+"\n"+`5" disk, "`+commas+`"`)
	require.NoError(t, err)
	assert.Equal(t, []sheet.Row{
		{Line: 1, Cells: []string{`a"` + commas + "\n" + commas, "b"}},
		{Line: 3, Cells: []string{`5" disk`, commas}},
	}, rows)
}
