package sheet

import (
	"bufio"
	"encoding/xml"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/zip"
	"github.com/xuri/excelize/v2"
)

const (
	mainNamespace     = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
	relationNamespace = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
	packageNamespace  = "http://schemas.openxmlformats.org/package/2006/"
	partType          = "application/vnd.openxmlformats-officedocument.spreadsheetml."
)

// A workbookWriter streams rows into an .xlsx file, where excelize would hold the whole archive
// in memory. When a sheet is full, it starts another and repeats the header.
type workbookWriter struct {
	zip          *zip.Writer
	out          *bufio.Writer
	header       []any
	sheets, line int
}

func newWorkbookWriter(w io.Writer) *workbookWriter {
	return &workbookWriter{zip: zip.NewWriter(w)}
}

func (w *workbookWriter) Row(cells ...any) error {
	if w.line == 0 {
		w.header = append(w.header, cells...)
	}
	if w.line == 0 || w.line == excelize.TotalRows {
		if err := w.nextSheet(); err != nil {
			return err
		}
		if w.sheets > 1 {
			w.write(w.header)
		}
	}
	w.write(cells)
	_, err := w.out.Write(nil) // This returns any earlier error of the buffer.
	return err
}

func (w *workbookWriter) write(cells []any) {
	w.line++
	_, _ = fmt.Fprintf(w.out, `<row r="%d">`, w.line) // The writer keeps the error.
	writeCells(w.out, "", w.line, 0, cells)
	_, _ = w.out.WriteString("</row>")
}

func (w *workbookWriter) endSheet() error {
	if w.out == nil {
		return nil
	}
	_, _ = w.out.WriteString("</sheetData></worksheet>")
	return w.out.Flush()
}

func (w *workbookWriter) nextSheet() error {
	if err := w.endSheet(); err != nil {
		return err
	}
	w.sheets++
	part, err := w.zip.Create(fmt.Sprintf("xl/worksheets/sheet%d.xml", w.sheets))
	if err != nil {
		return err
	}
	w.out = bufio.NewWriterSize(part, sampleBytes)
	w.line = 0
	const start = xml.Header + `<worksheet xmlns="` + mainNamespace + `">` +
		`<sheetFormatPr defaultColWidth="22" defaultRowHeight="15"/><sheetData>`
	_, err = w.out.WriteString(start)
	return err
}

const (
	// dateStyle is the attribute that selects the second of the two cell styles in styles.
	dateStyle = ` s="1"`
	styles    = `<styleSheet xmlns="` + mainNamespace + `">` +
		`<numFmts count="1"><numFmt numFmtId="164" formatCode="yyyy-mm-dd hh:mm:ss"/></numFmts>` +
		`<fonts count="1"><font><sz val="11"/><name val="Calibri"/></font></fonts>` +
		`<fills count="2"><fill><patternFill patternType="none"/></fill>` +
		`<fill><patternFill patternType="gray125"/></fill></fills>` +
		`<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>` +
		`<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>` +
		`<cellXfs count="2"><xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0"/>` +
		`<xf numFmtId="164" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/></cellXfs>` +
		`<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>`
)

// Close ends the last sheet, and writes the parts that list the sheets.
func (w *workbookWriter) Close() error {
	if err := w.endSheet(); err != nil {
		return err
	}
	relation := func(id, kind, target string) string {
		return `<Relationship Id="` + id + `" Type="` + relationNamespace + "/" + kind + `" Target="` + target + `"/>`
	}
	override := func(part, kind string) string {
		return `<Override PartName="/xl/` + part + `" ContentType="` + partType + kind + `+xml"/>`
	}
	var sheets, relations, types strings.Builder
	for n := 1; n <= w.sheets; n++ {
		part := fmt.Sprintf("worksheets/sheet%d.xml", n)
		fmt.Fprintf(&sheets, `<sheet name="Sheet%d" sheetId="%[1]d" r:id="rId%[1]d"/>`, n)
		relations.WriteString(relation(fmt.Sprint("rId", n), "worksheet", part))
		types.WriteString(override(part, "worksheet"))
	}
	const relationsStart = `<Relationships xmlns="` + packageNamespace + `relationships">`
	book := `<workbook xmlns="` + mainNamespace + `" xmlns:r="` + relationNamespace + `">` +
		`<sheets>` + sheets.String() + `</sheets></workbook>`
	relations.WriteString(relation("styles", "styles", "styles.xml"))
	contentTypes := `<Types xmlns="` + packageNamespace + `content-types">` +
		`<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>` +
		`<Default Extension="xml" ContentType="application/xml"/>` +
		override("workbook.xml", "sheet.main") + override("styles.xml", "styles") + types.String() + `</Types>`
	parts := []struct{ name, content string }{
		{stylesPart, styles},
		{bookPart, book},
		{"xl/_rels/workbook.xml.rels", relationsStart + relations.String() + `</Relationships>`},
		{"_rels/.rels", relationsStart + relation("book", "officeDocument", bookPart) + `</Relationships>`},
		{"[Content_Types].xml", contentTypes},
	}
	for _, part := range parts {
		out, err := w.zip.Create(part.name)
		if err != nil {
			return err
		}
		if _, err := io.WriteString(out, xml.Header+part.content); err != nil {
			return err
		}
	}
	return w.zip.Close()
}

// ColumnName returns the letters of a column, from A for 0.
func ColumnName(column int) string {
	name, _ := excelize.ColumnNumberToName(column + 1)
	return name
}

// escapeLike matches text that Excel would take for an escaped character.
var escapeLike = regexp.MustCompile(`_x[0-9A-Fa-f]{4}_`)

// writeCells writes cells from the column first on, with the XML namespace prefix on each element. Text is
// written as an inline string, so it is never a formula, and is cut to the length that a cell can hold.
func writeCells(out *bufio.Writer, prefix string, line, first int, cells []any) {
	put := func(texts ...string) {
		for _, text := range texts {
			_, _ = out.WriteString(text) // The writer keeps the error.
		}
	}
	for i, cell := range cells {
		if cell == nil || cell == "" {
			continue
		}
		put("<", prefix, `c r="`, ColumnName(first+i), strconv.Itoa(line), `"`)
		switch cell := cell.(type) {
		case int64:
			put("><", prefix, "v>", strconv.FormatInt(cell, 10), "</", prefix, "v>")
		case time.Time:
			const daysTo1970 = 25569
			_, offset := cell.Zone()
			serial := daysTo1970 + float64(cell.Unix()+int64(offset))/86400
			put(dateStyle, "><v>", strconv.FormatFloat(serial, 'f', -1, 64), "</v>")
		default:
			text := textOf(cell)
			if len(text) > excelize.TotalCellChars {
				text = fmt.Sprintf("%.*s", excelize.TotalCellChars, text)
			}
			if strings.Contains(text, "_x") {
				text = escapeLike.ReplaceAllString(text, "_x005F$0")
			}
			put(` t="inlineStr"><`, prefix, "is><", prefix, `t xml:space="preserve">`)
			_ = xml.EscapeText(out, []byte(text))
			put("</", prefix, "t></", prefix, "is>")
		}
		put("</", prefix, "c>")
	}
}
