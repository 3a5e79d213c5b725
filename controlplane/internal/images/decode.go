package images

import (
	"bytes"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"maps"
	"net/http"
	"slices"

	"golang.org/x/image/webp"

	"github.com/edgelink/edgelink/internal/problem"
)

// These limits bound an image. They are checked before it is decoded.
const (
	MaxBytes  = 2 << 20
	maxSide   = 8000
	maxPixels = 9_000_000
)

// A format is the pair of decoders of a media type.
type format struct {
	decodeConfig func(io.Reader) (image.Config, error)
	decode       func(io.Reader) (image.Image, error)
}

// formats has the accepted media types. SVG is not among them, because it can carry scripts.
var formats = map[string]format{
	"image/png":  {png.DecodeConfig, png.Decode},
	"image/jpeg": {jpeg.DecodeConfig, jpeg.Decode},
	"image/gif":  {gif.DecodeConfig, gif.Decode},
	"image/webp": {webp.DecodeConfig, webp.Decode},
}

// ErrTooLarge refuses a file of more than [MaxBytes].
var ErrTooLarge = problem.Invalid("image", "image_too_large", "an image has at most %d MiB", MaxBytes>>20)

var (
	errFormat  = problem.Invalid("image", "image_invalid", "the file is not a PNG, JPEG, GIF or WebP image")
	errDamaged = problem.Invalid("image", "image_invalid",
		"the image is damaged, or is of a kind that cannot be read, such as an animated WebP")
)

// Read reads an uploaded file, and refuses it as soon as it exceeds [MaxBytes].
func Read(file io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(file, MaxBytes+1))
	switch {
	case problem.Code(err) != "":
		return nil, err
	case err != nil:
		return nil, problem.New(http.StatusBadRequest, "request_invalid", "the body did not arrive whole: %v", err)
	case len(data) > MaxBytes:
		return nil, ErrTooLarge
	}
	return data, nil
}

// ContentTypes returns the media types that an image can have.
func ContentTypes() []string { return slices.Sorted(maps.Keys(formats)) }

// ContentType returns the media type that a file's first bytes show. It refuses a file of any other type.
func ContentType(data []byte) (string, error) {
	contentType := http.DetectContentType(data)
	if _, accepted := formats[contentType]; !accepted {
		return "", errFormat
	}
	return contentType, nil
}

// Decode checks a file against the limits, and returns its picture and its media type. The picture of an animated GIF
// is its first frame.
func Decode(data []byte) (_ image.Image, contentType string, _ error) {
	if len(data) > MaxBytes {
		return nil, "", ErrTooLarge
	}
	contentType, err := ContentType(data)
	if err != nil {
		return nil, "", err
	}
	f := formats[contentType]
	size, err := f.decodeConfig(bytes.NewReader(data))
	if err != nil || min(size.Width, size.Height) < 1 {
		return nil, "", errDamaged
	}
	if max(size.Width, size.Height) > maxSide || size.Width*size.Height > maxPixels {
		return nil, "", problem.Invalid("image", "image_too_large",
			"the image has %d by %d pixels; the limits are %d on a side, and %d million in all",
			size.Width, size.Height, maxSide, maxPixels/1_000_000)
	}
	picture, err := f.decode(bytes.NewReader(data))
	if err != nil {
		return nil, "", errDamaged
	}
	return picture, contentType, nil
}
