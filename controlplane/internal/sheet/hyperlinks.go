package sheet

import (
	"cmp"
	"encoding/xml"
	"errors"
	"io"
	"regexp"
	"strings"

	"github.com/klauspost/compress/zip"
	"github.com/xuri/excelize/v2"
)

// targets has where a sheet's hyperlinks lead, by line and column.
type targets struct {
	byLine map[int]map[int]string
	bytes  int
}

// add takes a cell, or the first column of a range.
func (t *targets) add(ref, target string) error {
	from, to, _ := strings.Cut(ref, ":")
	column, first, _ := excelize.CellNameToCoordinates(from)
	_, last, _ := excelize.CellNameToCoordinates(cmp.Or(to, from))
	for line := max(1, first); line <= last; line++ {
		if t.bytes += len(target) + 250; t.bytes > maxOtherBytes {
			return TooLarge("the workbook has more than %d MiB of hyperlinks", maxOtherBytes>>20)
		}
		if t.byLine[line] == nil {
			t.byLine[line] = map[int]string{}
		}
		t.byLine[line][column-1] = target
	}
	return nil
}

var literalLink = regexp.MustCompile(`^\s*HYPERLINK\(\s*"([^"]*)"\s*[,)]`)

// readTargets takes a pass of its own, as excelize has hyperlinks only with a whole
// sheet in memory. A formula that shows a whole URL needs no entry.
func readTargets(archive *zip.Reader, sheet *zip.File) (*targets, error) {
	byID, err := relationsOf(archive, sheet.Name)
	if err != nil {
		return nil, err
	}
	part, err := sheet.Open()
	if err != nil {
		return nil, notAWorkbook(err)
	}
	defer part.Close()
	found, shared := &targets{byLine: map[int]map[int]string{}}, map[string]bool{}
	for in := xml.NewDecoder(part); ; {
		var e struct {
			Cell     string `xml:"r,attr"`
			Range    string `xml:"ref,attr"`
			ID       string `xml:"id,attr"`
			Location string `xml:"location,attr"`
			Value    string `xml:"v"`
			Formula  struct {
				Text   string `xml:",chardata"`
				Shared string `xml:"si,attr"`
			} `xml:"f"`
		}
		token, err := in.Token()
		if start, ok := token.(xml.StartElement); ok && (start.Name.Local == "c" || start.Name.Local == "hyperlink") {
			err = in.DecodeElement(&e, &start)
		}
		isLink := strings.Contains(e.Formula.Text, "HYPERLINK(")
		if isLink && e.Formula.Shared != "" {
			shared[e.Formula.Shared] = true
		}
		switch {
		case errors.Is(err, io.EOF):
			return found, nil
		case err != nil:
			return nil, notAWorkbook(err)
		case byID[e.ID] != "":
			err = found.add(e.Range, strings.TrimSuffix(byID[e.ID]+"#"+e.Location, "#"))
		case (isLink || shared[e.Formula.Shared]) && !strings.Contains(e.Value, "://"):
			err = found.add(e.Cell, append(literalLink.FindStringSubmatch(e.Formula.Text), "", "")[1])
		}
		if err != nil {
			return nil, err
		}
	}
}
