package sheet

import (
	"encoding/xml"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"
)

// Excel itself stops at 65,490 styles and about 250 number formats, but some libraries
// write a style for each cell.
const (
	maxStyles        = 1_000_000
	maxNumberFormats = 100_000
	maxFormatBytes   = 255
)

// A numberFormat is the part of a cell's style that affects its text. Every date reads as
// 2030-12-31 23:59:59, and every number as it is stored, unless it is padded with zeros
// like the code 007.
//
// A repeated import finds its rows' links by the text of their cells, so that text must
// stay the same from release to release.
type numberFormat struct {
	isDate bool
	// digits is the width to pad to, or zero.
	digits uint8
}

// readStyles returns the number format of each style.
func readStyles(a *archive) ([]numberFormat, error) {
	var formatIDs []int32
	custom := map[int32]numberFormat{}
	err := a.read(stylesPart, func(x *xmlReader, list xml.StartElement) error {
		if list.Name.Local != "numFmts" && list.Name.Local != "cellXfs" {
			return nil
		}
		return x.elements(func(e xml.StartElement) error {
			id, _ := strconv.ParseInt(attribute(e, "numFmtId"), 10, 32) // without one, the format is General
			if e.Name.Local == "xf" {
				formatIDs = append(formatIDs, int32(id))
			} else if code := attribute(e, "formatCode"); code != "" {
				custom[int32(id)] = parseFormat(code)
			}
			if len(formatIDs) > maxStyles {
				return TooLarge("the workbook has more than %d styles", maxStyles)
			}
			if len(custom) > maxNumberFormats {
				return TooLarge("the workbook has more than %d number formats", maxNumberFormats)
			}
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	formats := make([]numberFormat, len(formatIDs))
	for i, id := range formatIDs {
		format, isCustom := custom[id]
		if !isCustom {
			format.isDate = isBuiltInDate(id)
		}
		formats[i] = format
	}
	return formats, nil
}

var literals = regexp.MustCompile(`"[^"]*"|\[[^\]]*\]|\\.|(?i:general)`)

// parseFormat classifies a number format code. It reads no more than the longest code that Excel accepts.
func parseFormat(code string) numberFormat {
	code = code[:min(len(code), maxFormatBytes)]
	if len(code) > 1 && strings.Trim(code, "0") == "" {
		return numberFormat{digits: uint8(len(code))}
	}
	return numberFormat{isDate: strings.ContainsAny(literals.ReplaceAllString(code, ""), "yYdD")}
}

func isBuiltInDate(id int32) bool {
	return id >= 14 && id <= 17 || id == 22 || id >= 27 && id <= 31 || id == 36 || id >= 50 && id <= 58
}

// render returns the text of a numeric cell. A value that is not a number is returned unchanged.
func (f numberFormat) render(value string, date1904 bool) string {
	n, err := strconv.ParseFloat(value, 64)
	if err != nil || strings.Contains(value, "_") || math.IsNaN(n) || math.IsInf(n, 0) {
		return value
	}
	text := strconv.FormatFloat(n, 'f', -1, 64)
	if isPastPrecision(value, text) {
		text = strconv.FormatFloat(n, 'G', excelDigits, 64)
		n, _ = strconv.ParseFloat(text, 64) // The text was just formatted from a number.
	}
	switch {
	case f.isDate && n >= 0:
		t, _ := excelize.ExcelDateToTime(n, date1904) // Only a negative number fails.
		return t.Round(time.Second).Format(time.DateTime)
	case f.digits > 0:
		return padded(n, int(f.digits))
	}
	return text
}

// excelDigits is the precision that Excel shows, which makes 0.1+0.2 read as 0.3.
const excelDigits = 15

// isPastPrecision reports whether a number has more digits than Excel shows.
func isPastPrecision(stored, decimal string) bool {
	if len(decimal)-strings.Count(decimal, ".") <= excelDigits {
		return false
	}
	significant := strings.TrimRight(strings.TrimLeft(stored, "+-0"), "0")
	return strings.ContainsAny(stored, ".Ee") || len(significant) > excelDigits
}

func padded(n float64, width int) string {
	digits := strconv.FormatFloat(math.Abs(math.Round(n)), 'f', -1, 64)
	digits = strings.Repeat("0", max(0, width-len(digits))) + digits
	if n < 0 {
		return "-" + digits
	}
	return digits
}
