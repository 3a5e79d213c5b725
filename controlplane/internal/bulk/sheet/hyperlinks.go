package sheet

import (
	"cmp"
	"encoding/xml"
	"regexp"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/zip"
)

// maxHyperlinks is the limit for one sheet. Excel itself stops at 65,530.
const maxHyperlinks = 300_000

func tooManyHyperlinks() error {
	return TooLarge("the workbook has more than %d hyperlinks in a sheet", maxHyperlinks)
}

// hyperlinks holds the link targets of a sheet's cells. They follow the last row in the sheet's XML, so
// they are read in a separate pass. The zero value is a sheet without hyperlinks.
type hyperlinks struct {
	// cells is sorted by line.
	cells []hyperlink
	texts *textTable
}

// A hyperlink is the link of one cell. Its target and its fragment are indexes into the text table.
type hyperlink struct{ line, column, target, fragment int32 }

const noFragment = -1

func (h *hyperlinks) read(a *archive, sheet *zip.File) (err error) {
	if h.texts, err = newTextTable(); err != nil {
		return err
	}
	targets, err := h.readTargets(a, sheet)
	if err != nil {
		return err
	}
	err = readXML(sheet, func(_ *xmlReader, e xml.StartElement) error {
		if e.Name.Local != "hyperlink" {
			return nil
		}
		target, external := targets[xxhash.Sum64String(attribute(e, "id"))]
		if !external {
			return nil
		}
		return h.add(attribute(e, "ref"), target, attribute(e, "location"))
	})
	if err != nil {
		return err
	}
	slices.SortStableFunc(h.cells, func(a, b hyperlink) int { return cmp.Compare(a.line, b.line) })
	return h.texts.flush()
}

// readTargets stores the targets of a sheet's relationships, and returns their indexes by
// the hash of their ids, which may be of any length.
func (h *hyperlinks) readTargets(a *archive, sheet *zip.File) (map[uint64]int32, error) {
	targets := map[uint64]int32{}
	err := a.eachRelation(sheet.Name, func(id, target string) (err error) {
		if id == "" || target == "" {
			return nil
		}
		if h.texts.count == maxHyperlinks {
			return tooManyHyperlinks()
		}
		targets[xxhash.Sum64String(id)], err = h.texts.add(target)
		return err
	})
	return targets, err
}

// add records a hyperlink on a cell, or on the first column of a range. It skips a hyperlink whose
// reference is invalid or lies past the column limit.
func (h *hyperlinks) add(ref string, target int32, fragment string) error {
	from, to, _ := strings.Cut(ref, ":")
	column, first, firstErr := parseReference(from)
	_, last, lastErr := parseReference(cmp.Or(to, from))
	if firstErr != nil || lastErr != nil || last < first || column >= maxColumns {
		return nil
	}
	if len(h.cells)+last-first >= maxHyperlinks {
		return tooManyHyperlinks()
	}
	link := hyperlink{column: int32(column), target: target, fragment: noFragment}
	if fragment != "" {
		index, err := h.texts.add(fragment)
		if err != nil {
			return err
		}
		link.fragment = index
	}
	for line := first; line <= last; line++ {
		link.line = int32(line)
		h.cells = append(h.cells, link)
	}
	return nil
}

// each calls fn for each hyperlink on a line.
func (h *hyperlinks) each(line int, lookup lookup, fn func(column int, target string) error) error {
	i, _ := slices.BinarySearchFunc(h.cells, line, func(l hyperlink, line int) int { return int(l.line) - line })
	for ; i < len(h.cells) && int(h.cells[i].line) == line; i++ {
		link := h.cells[i]
		target, err := lookup(h.texts, int(link.target))
		if err != nil {
			return err
		}
		if link.fragment != noFragment {
			fragment, err := lookup(h.texts, int(link.fragment))
			if err != nil {
				return err
			}
			target += "#" + fragment
		}
		if err := fn(int(link.column), target); err != nil {
			return err
		}
	}
	return nil
}

// maxBytes returns an upper bound on the total size of the targets and their fragments.
func (h *hyperlinks) maxBytes() int64 {
	if h.texts == nil {
		return 0
	}
	return int64(len(h.cells)) * int64(2*h.texts.longest+1)
}

func (h *hyperlinks) Close() error {
	if h.texts == nil {
		return nil
	}
	return h.texts.Close()
}

// A formula is a cell's formula. Of the cells that share a formula, only the first has its text.
type formula struct{ text, sharedID string }

// linkFormulas is the set of shared formulas that call HYPERLINK, keyed by the hash of their ids.
type linkFormulas map[uint64]bool

var literalLink = regexp.MustCompile(`^\s*HYPERLINK\(\s*"([^"]*)"\s*[,)]`)

// target returns the URL that a HYPERLINK formula links to. It is empty if the URL is computed, not a literal.
func (shared linkFormulas) target(f formula) (target string, isLink bool, _ error) {
	if !strings.Contains(f.text, "HYPERLINK(") {
		return "", f.sharedID != "" && shared[xxhash.Sum64String(f.sharedID)], nil
	}
	if f.sharedID != "" {
		if len(shared) == maxHyperlinks {
			return "", false, tooManyHyperlinks()
		}
		shared[xxhash.Sum64String(f.sharedID)] = true
	}
	if m := literalLink.FindStringSubmatch(f.text); m != nil {
		target = strings.Clone(m[1]) // The row must not keep the whole formula in memory.
	}
	return target, true, nil
}
