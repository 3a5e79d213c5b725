package qr

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/png"

	goqr "github.com/piglig/go-qr"
	"golang.org/x/image/draw"

	"github.com/edgelink/edgelink/internal/problem"
)

const (
	// quietZone is the margin that the standard asks for, in modules.
	quietZone = 4
	// minScale is the least width of a module, in pixels.
	minScale = 2
	// bestMask lets the encoder choose the mask.
	bestMask = -1
)

// A symbol is an encoded QR code that is ready to be drawn.
type symbol struct {
	*goqr.QrCode
	// scale is the width of a module, in pixels.
	scale int
	// logo may be nil. box is the size of the space that is cleared for it, in modules.
	logo *logo
	box  image.Point
}

// draw returns an image that is as close to the design's width as whole modules allow. The logo may be nil.
func (d design) draw(text string, l *logo) ([]byte, error) {
	s, err := d.encode(text, l)
	if errors.Is(err, goqr.ErrDataTooLong) {
		return nil, problem.Invalid("", "url_too_long",
			"the address has %d bytes, too many for this QR code; shorten it, or lower the level", len(text))
	}
	if err != nil {
		return nil, fmt.Errorf("make a QR code: %w", err)
	}
	s.scale = max(minScale, d.size/(s.Size()+2*quietZone))
	if d.format == SVG {
		return d.drawSVG(s)
	}
	return d.drawPNG(s)
}

// encode returns the smallest code that holds the text, and has room for the logo if there is one.
func (d design) encode(text string, l *logo) (s symbol, err error) {
	segments, err := goqr.MakeSegments(text)
	if err != nil {
		return symbol{}, err
	}
	if l == nil {
		s.QrCode, err = goqr.EncodeSegments(
			segments,
			d.level,
			goqr.MinVersion,
			goqr.MaxVersion,
			bestMask,
			d.raisesLevel,
		)
		return s, err
	}
	for _, layout := range layouts {
		s.QrCode, err = goqr.EncodeSegments(segments, d.level, layout.version, layout.version, bestMask, d.raisesLevel)
		if err == nil {
			s.logo = l
			s.box = layout.roomAt(d.level).boxFor(l.shape())
			return s, nil
		}
	}
	return symbol{}, err
}

// logoBounds returns the pixels that are cleared for the logo, and those of the logo itself, which has half a module of
// space around it.
func (s symbol) logoBounds() (cleared, inner image.Rectangle) {
	box := s.box.Mul(s.scale)
	room := box.Sub(image.Pt(s.scale, s.scale))
	return s.centered(box), s.centered(fit(s.logo.shape(), room))
}

// centered returns a rectangle of the given size in the centre of the image.
func (s symbol) centered(size image.Point) image.Rectangle {
	width := (s.Size() + 2*quietZone) * s.scale
	corner := image.Pt(width, width).Sub(size).Div(2)
	return image.Rectangle{Max: size}.Add(corner)
}

func (d design) drawPNG(s symbol) ([]byte, error) {
	config := goqr.NewQrCodeImgConfig(s.scale, quietZone, goqr.WithDark(d.dark), goqr.WithLight(d.light))
	canvas, err := s.ToImage(config)
	if err != nil {
		return nil, err
	}
	if s.logo != nil {
		cleared, inner := s.logoBounds()
		draw.Draw(canvas, cleared, image.NewUniform(d.light), image.Point{}, draw.Src)
		draw.Draw(canvas, inner, s.logo.scaledTo(inner.Size()), image.Point{}, draw.Over)
	}
	return encodePNG(canvas)
}

// svgLogo ends an SVG document with a logo. The rectangle's thin stroke hides the edges of the modules under it, which
// anti-aliasing would show. xlink:href is the form of SVG 1.1, which the document declares.
const svgLogo = `	<rect x="%d" y="%d" width="%d" height="%d" fill="%s" stroke="%[5]s" stroke-width="%g"/>
	<image xmlns:xlink="http://www.w3.org/1999/xlink" x="%d" y="%d" width="%d" height="%d" xlink:href="%s"/>
</svg>
`

func (d design) drawSVG(s symbol) ([]byte, error) {
	options := []goqr.Option{goqr.WithOptimalSVG(), goqr.WithDark(d.dark), goqr.WithLight(d.light)}
	svg, err := s.ToSVGBytes(goqr.NewQrCodeImgConfig(s.scale, quietZone*s.scale, options...))
	if err != nil || s.logo == nil {
		return svg, err
	}
	dataURL, err := s.logo.dataURL()
	if err != nil {
		return nil, err
	}
	cleared, inner := s.logoBounds()
	return fmt.Appendf(bytes.TrimSuffix(svg, []byte("</svg>\n")), svgLogo,
		cleared.Min.X, cleared.Min.Y, cleared.Dx(), cleared.Dy(), formatColor(d.light), float64(s.scale)/10,
		inner.Min.X, inner.Min.Y, inner.Dx(), inner.Dy(), dataURL), nil
}

func encodePNG(picture image.Image) ([]byte, error) {
	var file bytes.Buffer
	err := png.Encode(&file, picture)
	return file.Bytes(), err
}
