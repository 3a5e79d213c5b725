package page

import (
	"encoding/hex"
	"math"
	"strings"
)

// A palette is a background colour and the colour of the text on it, both written as in CSS.
type palette struct{ Background, Text string }

var defaultPalette = palette{Background: "#2457d6", Text: "#ffffff"}

// NormalizeColor returns a colour like "#0A6" or "00aa66" in the form "#00aa66". It reports false for any other text.
func NormalizeColor(given string) (string, bool) {
	rgb, ok := parseColor(given)
	return "#" + hex.EncodeToString(rgb), ok
}

func parseColor(given string) (rgb []byte, ok bool) {
	digits := strings.TrimPrefix(given, "#")
	if len(digits) == 3 {
		digits = string([]byte{digits[0], digits[0], digits[1], digits[1], digits[2], digits[2]})
	}
	rgb, err := hex.DecodeString(digits)
	return rgb, err == nil && len(rgb) == 3
}

// paletteOf puts black or white text on a colour, whichever has more contrast. One of the two always exceeds the ratio
// of 4.5 that WCAG asks for.
func paletteOf(color string) palette {
	rgb, ok := parseColor(color)
	if !ok {
		return defaultPalette
	}
	p := palette{Background: "#" + hex.EncodeToString(rgb), Text: "#ffffff"}
	const black, white, flare = 0, 1, 0.05
	own := luminance(rgb)
	if (own+flare)/(black+flare) > (white+flare)/(own+flare) {
		p.Text = "#000000"
	}
	return p
}

// luminance returns the relative luminance of an sRGB colour, from 0 to 1.
func luminance(rgb []byte) (sum float64) {
	for i, weight := range []float64{0.2126, 0.7152, 0.0722} {
		channel := float64(rgb[i]) / 255
		if channel <= 0.04045 {
			sum += weight * channel / 12.92
		} else {
			sum += weight * math.Pow((channel+0.055)/1.055, 2.4)
		}
	}
	return sum
}
