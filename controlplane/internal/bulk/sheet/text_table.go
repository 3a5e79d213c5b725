package sheet

import (
	"bufio"
	"encoding/binary"
	"encoding/xml"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/edgelink/edgelink/internal/tempfile"
)

const maxSharedStrings = 10_000_000

// A textTable is a list of strings that is kept in temporary files, so that its memory use does not grow
// with them. It must be filled first, then flushed, and then read.
type textTable struct {
	// offsets holds the offset of each string in texts, and finally the end of the last one.
	texts, offsets       *os.File
	textsOut, offsetsOut *bufio.Writer
	bytes                uint64
	count, longest       int
	buffer               []byte
}

const offsetBytes = 8

func newTextTable() (*textTable, error) {
	texts, err := tempfile.Create()
	if err != nil {
		return nil, err
	}
	offsets, err := tempfile.Create()
	if err != nil {
		return nil, errors.Join(err, texts.Close())
	}
	t := &textTable{texts: texts, offsets: offsets}
	t.textsOut = bufio.NewWriterSize(texts, sampleBytes)
	t.offsetsOut = bufio.NewWriterSize(offsets, sampleBytes)
	return t, t.writeOffset()
}

func (t *textTable) writeOffset() error {
	_, err := t.offsetsOut.Write(binary.BigEndian.AppendUint64(t.offsetsOut.AvailableBuffer(), t.bytes))
	return err
}

// add appends a text, and returns its index.
func (t *textTable) add(text string) (int32, error) {
	if len(text) > maxCellBytes {
		return 0, TooLarge("the workbook has a text or a hyperlink of more than %d KiB", maxCellBytes>>10)
	}
	if _, err := t.textsOut.WriteString(text); err != nil {
		return 0, err
	}
	t.bytes += uint64(len(text))
	t.longest = max(t.longest, len(text))
	t.count++
	return int32(t.count - 1), t.writeOffset()
}

func (t *textTable) flush() error { return errors.Join(t.textsOut.Flush(), t.offsetsOut.Flush()) }

// A lookup returns the text at an index of a table, or a placeholder for it.
type lookup func(t *textTable, index int) (string, error)

func (t *textTable) locate(index int) (offset int64, size int, _ error) {
	var bounds [2 * offsetBytes]byte
	if _, err := t.offsets.ReadAt(bounds[:], int64(index)*offsetBytes); err != nil {
		return 0, 0, err
	}
	from := binary.BigEndian.Uint64(bounds[:])
	to := binary.BigEndian.Uint64(bounds[offsetBytes:])
	return int64(from), int(to - from), nil
}

func (t *textTable) get(index int) (string, error) {
	offset, size, err := t.locate(index)
	if err != nil {
		return "", err
	}
	t.buffer = slices.Grow(t.buffer[:0], size)[:size]
	_, err = t.texts.ReadAt(t.buffer, offset)
	return string(t.buffer), err
}

// placeholders returns a lookup that reads only a text's size, and returns filler of that size.
func placeholders() lookup {
	filler := strings.Repeat("x", maxCellBytes)
	return func(t *textTable, index int) (string, error) {
		_, size, err := t.locate(index)
		return filler[:size], err
	}
}

func (t *textTable) Close() error { return errors.Join(t.texts.Close(), t.offsets.Close()) }

// readSharedStrings fills a table with the texts that cells refer to by their index.
func readSharedStrings(a *archive, into *textTable) error {
	err := a.read(sharedStringsPart, func(x *xmlReader, e xml.StartElement) error {
		if e.Name.Local != "si" {
			return nil
		}
		if into.count == maxSharedStrings {
			return TooLarge("the workbook has more than %d different texts", maxSharedStrings)
		}
		text, err := readRichText(x)
		if err != nil {
			return err
		}
		_, err = into.add(text)
		return err
	})
	if err != nil {
		return err
	}
	return into.flush()
}

// readRichText joins the runs of a shared or an inline string, without its phonetic guide.
func readRichText(x *xmlReader) (string, error) {
	var text strings.Builder
	err := x.elements(func(e xml.StartElement) error {
		switch e.Name.Local {
		case "t":
			return x.appendText(&text)
		case "rPh":
			return x.skip()
		}
		return nil
	})
	return unescape(text.String()), err
}

// unescape replaces each escape like _x000D_ by its character.
func unescape(text string) string {
	if !strings.Contains(text, "_x") {
		return text
	}
	return escapeLike.ReplaceAllStringFunc(text, func(escape string) string {
		code, _ := strconv.ParseUint(escape[len("_x"):len(escape)-1], 16, 16) // The pattern has four hex digits.
		if utf16.IsSurrogate(rune(code)) {
			return ""
		}
		return string(rune(code))
	})
}
