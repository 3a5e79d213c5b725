package qr

import (
	"encoding/hex"
	"fmt"
	"image/color"
	"strings"

	"github.com/edgelink/edgelink/internal/problem"
)

// minContrast is the least [contrast] of a code. docs/qr-codes.md has the measurement that it comes from.
const minContrast = 40

// parseColor reads a colour in CSS's hexadecimal notation. The "#" is optional, because a URL would need it escaped.
func parseColor(field, text string) (color.RGBA, error) {
	digits := strings.TrimPrefix(text, "#")
	if len(digits) == 3 {
		digits = string([]byte{digits[0], digits[0], digits[1], digits[1], digits[2], digits[2]})
	}
	rgb, err := hex.DecodeString(digits)
	if err != nil || len(rgb) != 3 {
		return color.RGBA{}, problem.Invalid(field, "color_invalid",
			"%.40q is not a colour; write 3 or 6 hexadecimal digits, like 1a3c8f", text)
	}
	return color.RGBA{R: rgb[0], G: rgb[1], B: rgb[2], A: 0xff}, nil
}

func formatColor(c color.RGBA) string { return fmt.Sprintf("#%02X%02X%02X", c.R, c.G, c.B) }

// contrast returns how much brighter light is than dark, as a percentage of the difference between white and black.
// Scanners see only shades of grey, and find them with the luma weights of either BT.601 or BT.709. The lower of the
// two results counts.
func contrast(dark, light color.RGBA) int {
	r := int(light.R) - int(dark.R)
	g := int(light.G) - int(dark.G)
	b := int(light.B) - int(dark.B)
	bt601 := 2990*r + 5870*g + 1140*b
	bt709 := 2126*r + 7152*g + 722*b
	return min(bt601, bt709) / (0xff * 100)
}

func checkContrast(dark, light color.RGBA) error {
	if contrast(light, dark) > 0 {
		return problem.Invalid("color", "colors_inverted",
			"the pattern is lighter than its background, which some scanners cannot read; swap the colours")
	}
	if percent := contrast(dark, light); percent < minContrast {
		return problem.Invalid("color", "contrast_too_low",
			"the contrast is too low to scan: the colours differ by %d percent in brightness, and need %d; "+
				"darken the pattern or lighten the background", max(percent, 0), minContrast)
	}
	return nil
}
