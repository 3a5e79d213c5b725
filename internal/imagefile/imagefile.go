// Package imagefile declares what edges and control planes both know of an uploaded image: its id, and how it is sent.
package imagefile

import (
	"net/http"
	"strconv"
	"strings"
)

// An ID names an uploaded image by a hash of its workspace and its bytes. So the image of an id never changes.
type ID string

// IDLength is the number of hexadecimal digits in an id.
const IDLength = 32

// referencePrefix tells an uploaded image from a URL, in a field that can hold either.
const referencePrefix = "upload:"

// Reference returns the text that stands for the image in a field, such as "upload:9f86d081884c7d659a2feaa0c55ad015".
func (id ID) Reference() string { return referencePrefix + string(id) }

// ParseReference is the inverse of [ID.Reference]. It returns an empty id and false for any other text.
func ParseReference(text string) (ID, bool) {
	digits, found := strings.CutPrefix(text, referencePrefix)
	if !found || len(digits) != IDLength || strings.Trim(digits, "0123456789abcdef") != "" {
		return "", false
	}
	return ID(digits), true
}

// A File is a PNG, JPEG, GIF or WebP image, as it was uploaded.
type File struct {
	ContentType string `json:"content_type"`
	Data        []byte `json:"data"`
}

// Send writes the image as a response, with headers that keep a browser from taking it for anything else. The caller
// sets Cache-Control.
func (f File) Send(w http.ResponseWriter) {
	header := w.Header()
	header.Set("Content-Type", f.ContentType)
	header.Set("Content-Length", strconv.Itoa(len(f.Data)))
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Security-Policy", "default-src 'none'; sandbox")
	_, _ = w.Write(f.Data) // A write fails only if the client has disconnected.
}
