package sheet

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/klauspost/compress/zip"

	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/ziplimit"
)

// The limits on a workbook's archive and its list of sheets.
const (
	maxUnpackedBytes = 2 << 30
	maxSheets        = 5000
)

// These are the parts (the files in the archive) that have the same name whichever program wrote the workbook.
const (
	bookPart          = "xl/workbook.xml"
	stylesPart        = "xl/styles.xml"
	sharedStringsPart = "xl/sharedStrings.xml"
)

// An archive is the zip file of a workbook, with its list of sheets.
type archive struct {
	files  []*zip.File
	byName map[string]*zip.File
	sheets []sheetEntry
	// date1904 is true if the workbook's date serial numbers count from 1904 instead of 1900.
	date1904 bool
}

type sheetEntry struct {
	name, relation string
	hidden         bool
	// part is the sheet's XML file, or nil if the archive lacks it.
	part *zip.File
}

// notAWorkbook wraps an error as a fault of the uploaded file. An exceeded limit, or an error of the
// server's own disk, is returned unchanged.
func notAWorkbook(cause error) error {
	_, isDiskError := errors.AsType[*fs.PathError](cause)
	if isDiskError || problem.Code(cause) != "" {
		return cause
	}
	return unreadable("the file is not a whole .xlsx workbook: %.200v", cause)
}

func openArchive(file io.ReaderAt, size int64) (*archive, error) {
	zipped, err := ziplimit.Open(file, size)
	if errors.Is(err, ziplimit.ErrTooManyFiles) {
		return nil, TooLarge("the workbook has more than %d parts", ziplimit.MaxFiles)
	}
	if err != nil {
		return nil, notAWorkbook(err)
	}
	a := &archive{files: zipped.File, byName: map[string]*zip.File{}}
	var unpacked uint64
	for _, f := range a.files {
		// The zip reader fails on a part that unpacks to more than it declares.
		unpacked += min(f.UncompressedSize64, maxUnpackedBytes+1)
		a.byName[partKey(f.Name)] = f
	}
	if unpacked > maxUnpackedBytes {
		return nil, TooLarge("the workbook unpacks to more than %d GiB", maxUnpackedBytes>>30)
	}
	if err := a.readSheetList(); err != nil {
		return nil, err
	}
	if len(a.sheets) == 0 {
		return nil, unreadable("the file is an archive, and no .xlsx workbook; unpack it, or save it as .xlsx")
	}
	return a, a.findSheetParts()
}

func partKey(name string) string { return strings.ToLower(strings.ReplaceAll(name, `\`, "/")) }

// read calls [readXML] on the part with the given name. A missing part is treated as having no elements.
func (a *archive) read(name string, fn func(*xmlReader, xml.StartElement) error) error {
	part := a.byName[partKey(name)]
	if part == nil {
		return nil
	}
	return readXML(part, fn)
}

func (a *archive) readSheetList() error {
	names := map[string]bool{}
	return a.read(bookPart, func(_ *xmlReader, e xml.StartElement) error {
		if value := attribute(e, "date1904"); e.Name.Local == "workbookPr" && value != "" {
			a.date1904 = value == "1" || value == "true"
		}
		if e.Name.Local != "sheet" {
			return nil
		}
		state := attribute(e, "state")
		s := sheetEntry{name: attribute(e, "name"), relation: attribute(e, "id")}
		s.hidden = state != "" && state != "visible"
		switch {
		case len(a.sheets) == maxSheets:
			return TooLarge("the workbook has more than %d sheets", maxSheets)
		case max(len(s.name), len(s.relation)) > maxNameBytes:
			return TooLarge("the workbook has a sheet whose name or id has more than %d bytes", maxNameBytes)
		case s.name == "" || names[s.name]:
			return notAWorkbook(fmt.Errorf("the sheet name %q is empty or used twice", s.name))
		}
		names[s.name] = true
		a.sheets = append(a.sheets, s)
		return nil
	})
}

// findSheetParts sets each sheet's part. It refuses sheets that share a part, which would be read once per sheet.
func (a *archive) findSheetParts() error {
	parts := map[string]*zip.File{}
	for _, s := range a.sheets {
		parts[s.relation] = nil
	}
	err := a.eachRelation(bookPart, func(id, target string) error {
		if _, wanted := parts[id]; wanted {
			name, absolute := strings.CutPrefix(target, "/")
			if !absolute {
				name = path.Join(path.Dir(bookPart), name)
			}
			parts[id] = a.byName[partKey(name)]
		}
		return nil
	})
	if err != nil {
		return err
	}
	used := map[*zip.File]bool{}
	for i, s := range a.sheets {
		part := parts[s.relation]
		if part != nil && used[part] {
			return notAWorkbook(fmt.Errorf("the sheet %q shares its cells with another", s.name))
		}
		used[part] = true
		a.sheets[i].part = part
	}
	return nil
}

// eachRelation calls fn for each relationship of a part.
func (a *archive) eachRelation(part string, fn func(id, target string) error) error {
	part = partKey(part)
	name := path.Join(path.Dir(part), "_rels", path.Base(part)+".rels")
	return a.read(name, func(_ *xmlReader, e xml.StartElement) error {
		if e.Name.Local != "Relationship" {
			return nil
		}
		return fn(attribute(e, "Id"), attribute(e, "Target"))
	})
}

// partOf returns the part that holds a sheet.
func (a *archive) partOf(sheet string) (*zip.File, error) {
	for _, s := range a.sheets {
		if s.name == sheet && s.part != nil {
			return s.part, nil
		}
	}
	return nil, notAWorkbook(fmt.Errorf("the sheet %q is missing", sheet))
}
