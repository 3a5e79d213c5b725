package sheet

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/zip"
)

func openZip(file *os.File) (*zip.Reader, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	archive, err := zip.NewReader(file, info.Size())
	if err != nil {
		return nil, notAWorkbook(err)
	}
	return archive, nil
}

// partOf returns the part of a workbook that holds a sheet.
func partOf(archive *zip.Reader, sheet string) (*zip.File, error) {
	var book struct {
		Sheets []struct {
			Name string `xml:"name,attr"`
			ID   string `xml:"id,attr"`
		} `xml:"sheets>sheet"`
	}
	const bookPart = "xl/workbook.xml"
	text, err := fs.ReadFile(archive, bookPart)
	if err = cmp.Or(err, xml.Unmarshal(text, &book)); err != nil {
		return nil, notAWorkbook(err)
	}
	parts, err := relationsOf(archive, bookPart)
	for _, s := range book.Sheets {
		name, absolute := strings.CutPrefix(parts[s.ID], "/")
		if !absolute {
			name = path.Join("xl", name)
		}
		if i := slices.IndexFunc(archive.File, func(f *zip.File) bool { return strings.EqualFold(f.Name, name) }); s.Name == sheet && i >= 0 {
			return archive.File[i], nil
		}
	}
	return nil, cmp.Or(err, notAWorkbook(fmt.Errorf("the sheet %q is missing", sheet)))
}

type relations struct {
	All []struct {
		ID     string `xml:"Id,attr"`
		Target string `xml:"Target,attr"`
	} `xml:"Relationship"`
}

// relationsOf returns the targets of a part's relations by their ids.
func relationsOf(archive *zip.Reader, part string) (map[string]string, error) {
	var found relations
	text, err := fs.ReadFile(archive, path.Join(path.Dir(part), "_rels", path.Base(part)+".rels"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err = cmp.Or(err, xml.Unmarshal(text, &found)); err != nil {
		return nil, notAWorkbook(err)
	}
	byID := map[string]string{}
	for _, r := range found.All {
		byID[r.ID] = r.Target
	}
	return byID, nil
}

// eachElement cuts a part after each end tag of the name. Those pieces are whole,
// and bounded. What follows a sheet's last row may be long, and comes as it is read.
func eachElement(f *zip.File, name string, fn func(piece []byte, whole bool) error) error {
	part, err := f.Open()
	if err != nil {
		return notAWorkbook(err)
	}
	defer part.Close()
	whole, past := false, false
	pieces := bufio.NewScanner(part)
	pieces.Buffer(make([]byte, sampleBytes), maxRowXMLBytes)
	pieces.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		end := endOf(data, name)
		if whole = end > 0 && !past; whole {
			return end, data[:end], nil
		}
		if past = past || endOf(data, "sheetData") > 0; len(data) > 0 && (past || atEOF) {
			return len(data), data, nil
		}
		return 0, nil, nil
	})
	for pieces.Scan() {
		if err := fn(pieces.Bytes(), whole); err != nil {
			return err
		}
	}
	if err := pieces.Err(); errors.Is(err, bufio.ErrTooLong) {
		return TooLarge("the workbook has a row or a text of more than %d MiB of XML", maxRowXMLBytes>>20)
	} else if err != nil {
		return notAWorkbook(err)
	}
	return nil
}

// endOf returns where the first end tag of the name ends, with or without a prefix.
func endOf(data []byte, name string) int {
	suffix := []byte(name + ">")
	for from := 0; ; {
		i := bytes.Index(data[from:], suffix)
		if i < 0 {
			return 0
		}
		before := data[from : from+i]
		tag := before[max(0, bytes.LastIndexByte(before, '<')):]
		from += i + len(suffix)
		if bytes.HasPrefix(tag, []byte("</")) && (len(tag) == 2 || tag[len(tag)-1] == ':') {
			return from
		}
	}
}
