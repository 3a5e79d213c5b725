package sheet

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/klauspost/compress/zip"
	"github.com/xuri/excelize/v2"
)

// The limits on a workbook. Its sheets and texts are unpacked to disk, and all its
// other parts to memory.
const (
	maxUnpackedBytes = 2 << 30
	maxOtherBytes    = 64 << 20
	maxParts         = 5000
	maxTexts         = 10_000_000
	// maxRowXMLBytes leaves room for a row's markup.
	maxRowXMLBytes = 4 * maxRowBytes
	inMemoryBytes  = 256 << 10
)

type workbook struct {
	*excelize.File
	// rows is how many each sheet's part holds.
	rows map[string]int
	// targets has the parts with hyperlinks, and those once they are read.
	targets map[string]*targets
	zip     *zip.Reader
}

func notAWorkbook(cause error) error {
	return unreadable("the file is not a whole .xlsx workbook: %.200v", cause)
}

func openWorkbook(file *os.File) (_ *workbook, err error) {
	b := &workbook{rows: map[string]int{}, targets: map[string]*targets{}}
	if b.zip, err = openZip(file); err != nil {
		return nil, err
	}
	if err := b.measure(); err != nil {
		return nil, err
	}
	b.File, err = excelize.OpenFile(file.Name(), excelize.Options{
		UnzipSizeLimit: maxUnpackedBytes, UnzipXMLSizeLimit: inMemoryBytes, TmpDir: filepath.Dir(file.Name()),
		ShortDatePattern: "yyyy-mm-dd hh:mm:ss",
	})
	if err != nil {
		return nil, notAWorkbook(err)
	}
	if len(b.GetSheetList()) == 0 {
		return nil, errors.Join(unreadable("the file is an archive, and no .xlsx workbook; unpack it, or save it as .xlsx"), b.Close())
	}
	b.showPlainly()
	return b, nil
}

func isSheet(f *zip.File) bool {
	return strings.HasPrefix(strings.ToLower(f.Name), "xl/worksheets/sheet")
}
func isTexts(f *zip.File) bool { return strings.EqualFold(f.Name, "xl/sharedStrings.xml") }

// measure checks the limits, first by what the archive says of its parts. No part
// unpacks to more than that.
func (b *workbook) measure() error {
	var all, other uint64
	for _, f := range b.zip.File {
		size := min(f.UncompressedSize64, maxUnpackedBytes+1)
		all += size
		if !isSheet(f) && !isTexts(f) || size <= inMemoryBytes {
			other += size
		}
	}
	switch {
	case len(b.zip.File) > maxParts:
		return TooLarge("the workbook has more than %d parts", maxParts)
	case all > maxUnpackedBytes:
		return TooLarge("the workbook unpacks to more than %d GiB", maxUnpackedBytes>>30)
	case other > maxOtherBytes:
		return tooMuchElse()
	}
	for _, f := range b.zip.File {
		if err := b.count(f); err != nil {
			return err
		}
	}
	return nil
}

func tooMuchElse() error {
	return TooLarge("the workbook has more than %d MiB besides its cells, such as pictures", maxOtherBytes>>20)
}

func (b *workbook) count(f *zip.File) error {
	element, limit := "row", excelize.TotalRows
	if isTexts(f) {
		element, limit = "si", maxTexts
	} else if !isSheet(f) {
		return nil
	}
	starts, rest := 0, 0
	return eachElement(f, element, func(piece []byte, whole bool) error {
		if whole {
			b.rows[f.Name]++
		} else if rest += len(piece); rest > maxOtherBytes {
			return tooMuchElse()
		}
		if bytes.Contains(piece, []byte("hyperlink")) || bytes.Contains(piece, []byte("HYPERLINK(")) {
			b.targets[f.Name] = nil
		}
		if starts += bytes.Count(piece, []byte(element+"/>")); b.rows[f.Name]+starts > limit {
			return TooLarge("the workbook has more than %d rows in a sheet or %d different texts", excelize.TotalRows, maxTexts)
		}
		return nil
	})
}

var (
	literals   = regexp.MustCompile(`"[^"]*"|\[[^\]]*\]|\\.|(?i:general)`)
	zeroPadded = regexp.MustCompile(`^00+$`)
)

// showPlainly makes every date read as 2030-12-31 23:59:59, and every number as it
// is stored, unless it is padded with zeros like the code 007.
func (b *workbook) showPlainly() {
	if b.Styles == nil || b.Styles.CellXfs == nil {
		return
	}
	const none, shortDate = -1, 14
	custom := map[int]string{}
	if b.Styles.NumFmts != nil {
		for _, f := range b.Styles.NumFmts.NumFmt {
			custom[f.NumFmtID] = f.FormatCode
		}
	}
	for _, style := range b.Styles.CellXfs.Xf {
		id := style.NumFmtID
		switch {
		case id == nil || zeroPadded.MatchString(custom[*id]):
		case isDateFormat(*id, custom[*id]):
			*id = shortDate
		default:
			*id = none
		}
	}
}

func isDateFormat(id int, code string) bool {
	if code != "" {
		return strings.ContainsAny(literals.ReplaceAllString(code, ""), "yYdD")
	}
	return id >= 14 && id <= 17 || id == 22 || id >= 27 && id <= 31 || id == 36 || id >= 50 && id <= 58
}

// shapes puts the hidden sheets last.
func (b *workbook) shapes() []Shape {
	var shown, hidden []Shape
	for _, name := range b.GetSheetList() {
		if visible, _ := b.GetSheetVisible(name); visible {
			shown = append(shown, Shape{Format: XLSX, Sheet: name})
		} else {
			hidden = append(hidden, Shape{Format: XLSX, Sheet: name})
		}
	}
	return append(shown, hidden...)
}

func (b *workbook) read(sheet string, emit func(Row) error) error {
	part, err := partOf(b.zip, sheet)
	if err != nil {
		return err
	}
	links, hasLinks := b.targets[part.Name]
	if !hasLinks {
		links = new(targets)
	} else if links == nil {
		if links, err = readTargets(b.zip, part); err != nil {
			return err
		}
		b.targets[part.Name] = links
	}
	rows, err := b.Rows(sheet)
	if err != nil {
		return notAWorkbook(err)
	}
	defer rows.Close()
	line := 0
	for rows.Next() {
		line++
		cells, err := rows.Columns()
		if err != nil {
			return notAWorkbook(err)
		}
		if err := emit(Row{Line: line, Cells: cells, Targets: links.byLine[line]}); err != nil {
			return err
		}
	}
	if err := rows.Error(); err != nil {
		return notAWorkbook(err)
	} else if line < b.rows[part.Name] { // the library takes broken XML for the end
		return notAWorkbook(io.ErrUnexpectedEOF)
	}
	return nil
}
