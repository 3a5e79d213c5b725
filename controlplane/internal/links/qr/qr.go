// Package qr draws the QR codes of short URLs.
package qr

import (
	"fmt"

	goqr "github.com/piglig/go-qr"
)

// quietZone is the margin that the standard asks for, in modules.
const quietZone = 4

// A Format is a kind of image, named by its file extension.
type Format string

// The formats.
const (
	PNG Format = "png"
	SVG Format = "svg"
)

// Draw returns an image that is as close to size pixels wide as whole modules allow.
func Draw(text string, format Format, size int) ([]byte, error) {
	code, err := goqr.EncodeText(text, goqr.Medium)
	if err != nil {
		return nil, fmt.Errorf("make a QR code: %w", err)
	}
	scale := max(2, size/(code.Size()+2*quietZone))
	if format == SVG {
		return code.ToSVGBytes(goqr.NewQrCodeImgConfig(scale, quietZone*scale, goqr.WithOptimalSVG()))
	}
	return code.ToPNGBytes(goqr.NewQrCodeImgConfig(scale, quietZone))
}
