package qr

import (
	"encoding/base64"
	"image"
	"sync"

	"golang.org/x/image/draw"
)

// maxLogoPixels is about the width of a logo in the largest PNG. A larger picture is reduced to it.
const maxLogoPixels = 512

// A logo is a picture for the centre of QR codes. It keeps what it has computed for the next code of an archive.
type logo struct {
	picture image.Image
	// dataURL returns the picture for an SVG.
	dataURL func() (string, error)
	// scaled is the last result of [logo.scaledTo].
	scaled image.Image
}

func newLogo(picture image.Image) *logo {
	if size := picture.Bounds().Size(); max(size.X, size.Y) > maxLogoPixels {
		picture = resize(picture, fit(size, image.Pt(maxLogoPixels, maxLogoPixels)))
	}
	dataURL := func() (string, error) {
		file, err := encodePNG(picture)
		return "data:image/png;base64," + base64.StdEncoding.EncodeToString(file), err
	}
	return &logo{picture: picture, dataURL: sync.OnceValues(dataURL)}
}

func (l *logo) shape() image.Point { return l.picture.Bounds().Size() }

func (l *logo) scaledTo(size image.Point) image.Image {
	if l.scaled == nil || l.scaled.Bounds().Size() != size {
		l.scaled = resize(l.picture, size)
	}
	return l.scaled
}

// fit returns the largest size within the bounds that has the proportions of shape. It rounds up.
func fit(shape, bounds image.Point) image.Point {
	if shape.X*bounds.Y > shape.Y*bounds.X {
		return image.Pt(bounds.X, (shape.Y*bounds.X+shape.X-1)/shape.X)
	}
	return image.Pt((shape.X*bounds.Y+shape.Y-1)/shape.Y, bounds.Y)
}

func resize(picture image.Image, size image.Point) image.Image {
	resized := image.NewRGBA(image.Rectangle{Max: size})
	draw.CatmullRom.Scale(resized, resized.Rect, picture, picture.Bounds(), draw.Src, nil)
	return resized
}
