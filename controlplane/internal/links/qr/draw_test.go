package qr

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"math/rand/v2"
	"os/exec"
	"testing"

	goqr "github.com/piglig/go-qr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var logoShapes = []image.Point{{64, 64}, {90, 60}, {60, 90}, {200, 40}, {40, 200}, {700, 2}, {1, 1}}

// randomLogo returns a picture of large pixels in any colour and opacity.
func randomLogo(random *rand.Rand) *logo {
	pixels := image.NewNRGBA(image.Rect(0, 0, 12, 12))
	for i := range pixels.Pix {
		pixels.Pix[i] = uint8(random.UintN(256))
	}
	return newLogo(resize(pixels, logoShapes[random.IntN(len(logoShapes))]))
}

func renderSVG(t *testing.T, svg []byte) []byte {
	convert := exec.CommandContext(t.Context(), "rsvg-convert")
	convert.Stdin = bytes.NewReader(svg)
	file, err := convert.Output()
	require.NoError(t, err)
	return file
}

func TestZbarReadsEveryDesignThatIsAccepted(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(3, 4))
	s := newScanner(t)
	for i := range 80 {
		dark, light := randomColors(random, minContrast+random.IntN(30))
		o := Options{
			Size:       minSize + random.IntN(500),
			Color:      formatColor(dark),
			Background: formatColor(light),
			Level:      []string{"", "L", "M", "Q", "H"}[random.IntN(5)],
		}
		var l *logo
		if o.Level != "L" && random.IntN(4) > 0 {
			o.Logo = DomainLogo
			l = randomLogo(random)
		}
		format := PNG
		if i%6 == 0 {
			format = SVG
		}
		d, err := o.parse(format)
		require.NoError(t, err)
		text := randomURL(random, 20+random.IntN(10<<random.IntN(7)))
		file, err := d.draw(text, l)
		require.NoError(t, err)
		if format == SVG {
			file = renderSVG(t, file)
		}
		s.add(file, text, fmt.Sprintf("%s of %d bytes with %+v", format, len(text), o))
	}
	assert.Empty(t, s.unread())
}

// No logo can do more damage than to invert every module in its box, and the damaged codewords do not depend on the
// code's text.
func TestTheLevelRepairsAllThatALogoCovers(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(5, 6))
	s := newScanner(t)
	for _, layout := range layouts {
		for _, level := range []goqr.Ecc{goqr.Medium, goqr.Quartile, goqr.High} {
			r := layout.roomAt(level)
			for _, box := range []image.Point{{r.side, r.side}, {r.width, r.height}} {
				text := randomURL(random, 30)
				segments, err := goqr.MakeSegments(text)
				require.NoError(t, err)
				code, err := goqr.EncodeSegments(segments, level, layout.version, layout.version, bestMask, false)
				require.NoError(t, err)
				canvas, err := code.ToImage(goqr.NewQrCodeImgConfig(minScale, quietZone))
				require.NoError(t, err)
				invert(canvas, symbol{QrCode: code, scale: minScale}.centered(box.Mul(minScale)))
				s.addPicture(canvas, text, fmt.Sprintf("version %d, level %d, box %v", layout.version, level, box))
			}
		}
	}
	assert.Empty(t, s.unread())
}

func TestALogosBoxStaysWithinItsRoom(t *testing.T) {
	r := room{side: 11, width: 15, height: 5}
	for shape, want := range map[image.Point]image.Point{
		{64, 64}: {11, 11}, {90, 60}: {11, 9}, {60, 90}: {9, 11},
		{200, 40}: {15, 5}, {40, 200}: {3, 11}, {700, 1}: {15, 3},
	} {
		assert.Equal(t, want, r.boxFor(shape), shape)
	}
}

func invert(canvas *image.RGBA, box image.Rectangle) {
	for y := box.Min.Y; y < box.Max.Y; y++ {
		for x := box.Min.X; x < box.Max.X; x++ {
			c := canvas.RGBAAt(x, y)
			canvas.SetRGBA(x, y, color.RGBA{R: ^c.R, G: ^c.G, B: ^c.B, A: c.A})
		}
	}
}

// The first release drew its codes with the library's defaults.
func TestACodeWithoutOptionsIsThatOfTheFirstRelease(t *testing.T) {
	for _, text := range []string{"https://sho.rt/a", "http://a.cn/b", "https://sho.rt/spring?channel=poster"} {
		code, err := goqr.EncodeText(text, goqr.Medium)
		require.NoError(t, err)
		scale := 512 / (code.Size() + 8)
		wantPNG, err := code.ToPNGBytes(goqr.NewQrCodeImgConfig(scale, 4))
		require.NoError(t, err)
		wantSVG, err := code.ToSVGBytes(goqr.NewQrCodeImgConfig(scale, 4*scale, goqr.WithOptimalSVG()))
		require.NoError(t, err)
		for format, want := range map[Format][]byte{PNG: wantPNG, SVG: wantSVG} {
			d, err := Options{Size: 512}.parse(format)
			require.NoError(t, err)
			file, err := d.draw(text, nil)
			require.NoError(t, err)
			assert.Equal(t, want, file)
		}
	}
}

func TestTheLongestURLWithALogoIsThatOfTheManual(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for level, longest := range map[goqr.Ecc]int{goqr.Medium: 1722, goqr.Quartile: 1228, goqr.High: 958} {
		d := design{format: SVG, level: level}
		_, err := d.draw(randomURL(random, longest), randomLogo(random))
		require.NoError(t, err)
		_, err = d.draw(randomURL(random, longest+1), randomLogo(random))
		assert.ErrorContains(t, err, "too many for this QR code")
	}
}
