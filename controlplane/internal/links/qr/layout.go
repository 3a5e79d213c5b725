package qr

import (
	"image"

	goqr "github.com/piglig/go-qr"
)

// A layout is a version of QR code that has room for a logo in its centre, with that room at each level.
//
// Error correction does not protect the alignment patterns, and a scanner that finds a logo in the place of one can
// misjudge the whole grid. So a logo covers none of them, and the versions with one in the centre are not used.
type layout struct {
	version                int
	medium, quartile, high room
}

// A room has the two boxes that a logo may cover, in modules: the side of a square, and the width and height of a wide
// box. The numbers are odd, like a code's width, so that a box is centred on whole modules.
type room struct{ side, width, height int }

// layouts is ordered by size. The versions below 4 have no room for a logo that can be made out.
//
// A code's codewords are interleaved from blocks that are each repaired separately, so a box of a harmless area can
// still destroy one block. Each of these boxes touches at most three quarters of the codewords that any block can
// repair, which leaves the rest for dirt and wear.
var layouts = []layout{
	{version: 4, medium: room{7, 11, 5}, quartile: room{7, 13, 5}, high: room{11, 11, 5}},
	{version: 5, medium: room{9, 11, 5}, quartile: room{11, 13, 5}, high: room{11, 17, 7}},
	{version: 6, medium: room{11, 13, 5}, quartile: room{13, 17, 7}, high: room{13, 17, 7}},
	{version: 14, medium: room{15, 21, 9}, quartile: room{15, 29, 11}, high: room{15, 33, 13}},
	{version: 17, medium: room{19, 39, 15}, quartile: room{19, 39, 15}, high: room{19, 39, 15}},
	{version: 20, medium: room{23, 41, 15}, quartile: room{23, 43, 15}, high: room{23, 43, 15}},
	{version: 34, medium: room{23, 45, 17}, quartile: room{23, 67, 23}, high: room{23, 67, 23}},
}

func (l layout) roomAt(level goqr.Ecc) room {
	switch level {
	case goqr.High:
		return l.high
	case goqr.Quartile:
		return l.quartile
	default:
		return l.medium
	}
}

// boxFor returns the smallest box within the room that shows a logo of the given shape as large as possible. A box has
// half a module of space around its logo.
func (r room) boxFor(shape image.Point) image.Point {
	inSquare := fit(shape, image.Pt(r.side-1, r.side-1))
	inWide := fit(shape, image.Pt(r.width-1, r.height-1))
	best := inSquare
	if inWide.X > inSquare.X {
		best = inWide
	}
	return image.Pt(nextOdd(best.X), nextOdd(best.Y))
}

// nextOdd returns the least odd number above n.
func nextOdd(n int) int { return (n + 1) | 1 }
