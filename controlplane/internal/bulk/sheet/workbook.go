package sheet

import (
	"bytes"
	"errors"
	"io"
	"os"

	"github.com/klauspost/compress/zip"
)

// A workbook is an .xlsx file that is open for reading. Its parts are streamed, and its
// texts are kept on disk. excelize is not used for this, as it expands styles,
// relationships and each row in memory before any limit can be checked.
type workbook struct {
	*archive
	shared *textTable
	styles []numberFormat
	// last caches the most recently opened sheet, which is usually read again.
	last *worksheet
}

// A worksheet holds what must be known about a sheet before its first row is read.
type worksheet struct {
	part *zip.File
	// values is an upper bound on the number of cells that refer to a shared string.
	values int64
	links  hyperlinks
}

func openWorkbook(file *os.File) (*workbook, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	b := new(workbook)
	if b.archive, err = openArchive(file, info.Size()); err != nil {
		return nil, err
	}
	if b.styles, err = readStyles(b.archive); err != nil {
		return nil, err
	}
	if b.shared, err = newTextTable(); err != nil {
		return nil, err
	}
	if err := readSharedStrings(b.archive, b.shared); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

// Close frees the temporary files.
func (b *workbook) Close() error { return errors.Join(b.shared.Close(), b.closeSheet()) }

func (b *workbook) closeSheet() error {
	last := b.last
	if last == nil {
		return nil
	}
	b.last = nil
	return last.links.Close()
}

// shapes returns a shape for each sheet, with the hidden sheets last.
func (b *workbook) shapes() []Shape {
	var shown, hidden []Shape
	for _, s := range b.sheets {
		if s.hidden {
			hidden = append(hidden, Shape{Format: XLSX, Sheet: s.name})
		} else {
			shown = append(shown, Shape{Format: XLSX, Sheet: s.name})
		}
	}
	return append(shown, hidden...)
}

func (b *workbook) openSheet(name string) (*worksheet, error) {
	part, err := b.partOf(name)
	if err != nil {
		return nil, err
	}
	if b.last != nil && b.last.part == part {
		return b.last, nil
	}
	if err := b.closeSheet(); err != nil {
		return nil, err
	}
	s := &worksheet{part: part}
	hasLinks, err := s.scan()
	if err != nil {
		return nil, err
	}
	if hasLinks {
		if err := s.links.read(b.archive, part); err != nil {
			return nil, errors.Join(err, s.links.Close())
		}
	}
	b.last = s
	return s, nil
}

// scan counts the sheet's values and looks for hyperlinks with a byte search, which is much faster than parsing.
// Reading to the end also makes the zip reader verify the part's checksum.
func (s *worksheet) scan() (hasLinks bool, _ error) {
	part, err := s.part.Open()
	if err != nil {
		return false, notAWorkbook(err)
	}
	defer part.Close()
	const word = "hyperlink"
	// Each chunk begins with the end of the one before, so that no word is cut in two.
	chunk := make([]byte, len(word)+sampleBytes)
	for {
		n, err := part.Read(chunk[len(word):])
		text := chunk[:len(word)+n]
		hasLinks = hasLinks || bytes.Contains(text, []byte(word))
		s.values += int64(bytes.Count(text, []byte("v>"))+1) / 2
		copy(chunk, text[n:])
		if errors.Is(err, io.EOF) {
			return hasLinks, nil
		}
		if err != nil {
			return false, notAWorkbook(err)
		}
	}
}

// checkSize adds up the sizes of a sheet's texts without reading them. It skips that if the texts are
// too few or too short to reach the limit.
func (b *workbook) checkSize(sheet string) error {
	s, err := b.openSheet(sheet)
	if err != nil {
		return err
	}
	if s.values*int64(b.shared.longest)+s.links.maxBytes() <= maxTableBytes {
		return nil
	}
	var size tableSize
	return b.readRows(sheet, placeholders(), size.add)
}
