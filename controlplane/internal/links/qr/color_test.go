package qr

import (
	"image"
	"image/color"
	"math"
	"math/rand/v2"
	"testing"

	goqr "github.com/piglig/go-qr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/image/draw"
	"golang.org/x/image/math/f64"
)

// photograph imitates a camera in dim light. It tilts and blurs a picture, halves its brightness, and adds noise.
func photograph(random *rand.Rand, picture *image.RGBA) image.Image {
	const tilt, noise = 0.07, 4
	photo := image.NewGray(picture.Rect)
	draw.Draw(photo, photo.Rect, image.NewUniform(picture.At(0, 0)), image.Point{}, draw.Src)
	sin, cos := math.Sincos(tilt)
	shift := sin * float64(picture.Rect.Dx()) / 2
	draw.BiLinear.Transform(photo, f64.Aff3{cos, -sin, shift, sin, cos, -shift}, picture, picture.Rect, draw.Src, nil)
	for i, grey := range photo.Pix {
		photo.Pix[i] = uint8(40 + float64(grey)/2 + noise*random.NormFloat64())
	}
	return photo
}

// The log of this test is the table in docs/qr-codes.md.
func TestTheLeastContrastIsReadInDimLightAndLightOnDarkIsNotRead(t *testing.T) {
	t.Parallel()
	const samples = 20
	random := rand.New(rand.NewPCG(1, 2))
	for _, percent := range []int{-60, 10, 20, 25, 30, minContrast} {
		files := newScanner(t)
		photos := newScanner(t)
		for range samples {
			d := design{format: PNG, size: 165, level: goqr.Medium}
			d.dark, d.light = randomColors(random, percent)
			text := randomURL(random, 22)
			file, err := d.draw(text, nil)
			require.NoError(t, err)
			files.add(file, text, "")
			photos.addPicture(photograph(random, decodePNG(t, file)), text, "")
		}
		filesRead := samples - len(files.unread())
		photosRead := samples - len(photos.unread())
		t.Logf("contrast %d: %d files and %d photographs of %d are read", percent, filesRead, photosRead, samples)
		if percent < 0 {
			assert.Zero(t, filesRead)
		}
		if percent == minContrast {
			assert.Equal(t, samples, filesRead)
			assert.Equal(t, samples, photosRead)
		}
	}
}

func TestColoursAreReadAsInCSS(t *testing.T) {
	for _, text := range []string{"1af", "#1AF", "11aaff", "#11AAff"} {
		parsed, err := parseColor("color", text)
		require.NoError(t, err)
		assert.Equal(t, color.RGBA{R: 0x11, G: 0xaa, B: 0xff, A: 0xff}, parsed)
	}
	for _, text := range []string{"#", "red", "12", "1234", "11aaff80", "红", `"/><x`} {
		_, err := parseColor("color", text)
		assert.ErrorContains(t, err, "is not a colour", text)
	}
}
