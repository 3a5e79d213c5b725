package qr

import (
	"cmp"
	"image/color"

	goqr "github.com/piglig/go-qr"

	"github.com/edgelink/edgelink/internal/problem"
)

// A Format is a kind of image, named by its file extension.
type Format string

// The formats.
const (
	PNG Format = "png"
	SVG Format = "svg"
)

// These bound the width of an image, in pixels.
const (
	minSize = 64
	maxSize = 2048
)

// Options are a user's choices for a QR code. Only Size is required.
type Options struct {
	Size       int    `query:"size" default:"512" minimum:"64" maximum:"2048" doc:"The width of the QR code in pixels, rounded down to whole modules."`
	Color      string `query:"color" doc:"The colour of the pattern, as 3 or 6 hexadecimal digits. It must be clearly darker than the background. The default is black." example:"1a3c8f"`
	Background string `query:"background" doc:"The colour of the background, as 3 or 6 hexadecimal digits. The default is white." example:"fff8e7"`
	Level      string `query:"level" doc:"The error-correction level: L, M, Q or H, which repair about 7, 15, 25 and 30 percent of a code. The default is H with a logo, and otherwise M, or a higher level if that needs no larger code."`
	Logo       string `query:"logo" doc:"A logo for the centre: the reference of an uploaded image, as upload:ID, or the word domain for the logo of the short domain. It is drawn as large as the level allows, and needs at least level M."`
	CountScans bool   `query:"count_scans" doc:"Count the scans in the channel qr of the statistics. The code's URL gets the marker ?qr, which is never forwarded to the destination."`
}

// A design is parsed and checked [Options].
type design struct {
	format      Format
	size        int
	dark, light color.RGBA
	level       goqr.Ecc
	// raisesLevel is true if a code gets any higher level that fits into the same number of modules.
	raisesLevel bool
}

func (o Options) parse(format Format) (d design, err error) {
	if o.Size < minSize || o.Size > maxSize {
		return design{}, problem.Invalid("size", "size_invalid", "a QR code is %d to %d pixels wide", minSize, maxSize)
	}
	d = design{format: format, size: o.Size, raisesLevel: o.Level == ""}
	d.dark, err = parseColor("color", cmp.Or(o.Color, "000"))
	if err != nil {
		return design{}, err
	}
	d.light, err = parseColor("background", cmp.Or(o.Background, "fff"))
	if err != nil {
		return design{}, err
	}
	d.level, err = o.parseLevel()
	if err != nil {
		return design{}, err
	}
	return d, checkContrast(d.dark, d.light)
}

func (o Options) parseLevel() (goqr.Ecc, error) {
	hasLogo := o.Logo != ""
	switch o.Level {
	case "":
		if hasLogo {
			return goqr.High, nil
		}
		return goqr.Medium, nil
	case "L", "l":
		if hasLogo {
			return 0, problem.Invalid("level", "level_too_low",
				"level L cannot repair what a logo covers; choose M, Q or H")
		}
		return goqr.Low, nil
	case "M", "m":
		return goqr.Medium, nil
	case "Q", "q":
		return goqr.Quartile, nil
	case "H", "h":
		return goqr.High, nil
	}
	return 0, problem.Invalid("level", "level_invalid", "%.20q is not an error-correction level: L, M, Q or H", o.Level)
}
