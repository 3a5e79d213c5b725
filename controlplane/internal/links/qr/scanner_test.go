package qr

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A scanner collects images, and reads them all in one run of zbarimg.
type scanner struct {
	*testing.T
	dir string
	// texts has the text that each file should have, and notes says how it was drawn.
	files, texts, notes []string
}

func newScanner(t *testing.T) *scanner { return &scanner{T: t, dir: t.TempDir()} }

func (s *scanner) add(file []byte, text, note string) {
	path := filepath.Join(s.dir, fmt.Sprint(len(s.files), ".png"))
	require.NoError(s, os.WriteFile(path, file, 0o600))
	s.files = append(s.files, path)
	s.texts = append(s.texts, text)
	s.notes = append(s.notes, note)
}

func (s *scanner) addPicture(picture image.Image, text, note string) {
	file, err := encodePNG(picture)
	require.NoError(s, err)
	s.add(file, text, note)
}

// unread returns the notes of the images that zbarimg does not read. The images must have different texts.
func (s *scanner) unread() (notes []string) {
	args := append([]string{"--quiet", "--raw", "--nodbus", "-Sdisable", "-Sqrcode.enable"}, s.files...)
	zbar := exec.CommandContext(s.Context(), "zbarimg", args...)
	output, err := zbar.Output()
	const someImageHasNoCode = 4
	if zbar.ProcessState.ExitCode() != someImageHasNoCode {
		require.NoError(s, err)
	}
	for i, text := range s.texts {
		if !strings.Contains(string(output), text+"\n") {
			notes = append(notes, s.notes[i])
		}
	}
	return notes
}

func decodePNG(t *testing.T, file []byte) *image.RGBA {
	picture, err := png.Decode(bytes.NewReader(file))
	require.NoError(t, err)
	return picture.(*image.RGBA)
}

// randomURL returns a short URL of at least 20 bytes.
func randomURL(random *rand.Rand, length int) string {
	url := []byte("https://sho.rt/")
	for len(url) < max(20, length) {
		url = append(url, byte('a'+random.IntN(26)))
	}
	return string(url)
}

// randomColors returns a pair of colours whose contrast is the given percentage.
func randomColors(random *rand.Rand, percent int) (dark, light color.RGBA) {
	channel := func() uint8 { return uint8(random.UintN(256)) }
	for {
		dark = color.RGBA{R: channel(), G: channel(), B: channel(), A: 0xff}
		light = color.RGBA{R: channel(), G: channel(), B: channel(), A: 0xff}
		if contrast(dark, light) == percent {
			return dark, light
		}
	}
}
