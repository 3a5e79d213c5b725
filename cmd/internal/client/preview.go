package client

import (
	"context"
	"maps"
	"net/http"
	"os"
	"strings"
)

type preview struct {
	Fetch       bool    `xor:"fetch" help:"Fill the preview from the Open Graph tags of the link's destination. The other flags override what is found."`
	Title       *string `xor:"title" placeholder:"TEXT" help:"The card's title."`
	Description *string `xor:"description" placeholder:"TEXT" help:"The text below the title."`
	Image       *string `xor:"image" placeholder:"FILE|URL" help:"A PNG, JPEG, GIF or WebP file to upload, or the URL of an image."`
	Remove      bool    `xor:"fetch,title,description,image" help:"Remove the preview."`
	linkArg
}

var previewDetails = detailsPrinter("short_url", "state", "preview.title", "preview.description", "preview.image",
	"receipt.status")

// Run changes the given parts of a link's preview, and prints the preview.
func (c *preview) Run(ctx context.Context) error {
	path, err := c.path(ctx)
	if err != nil {
		return err
	}
	if c.Remove {
		return c.callAndPrint(ctx, patch(path, fields{"preview": nil}), previewDetails)
	}
	given, err := c.givenFields(ctx)
	if err != nil {
		return err
	}
	if len(given) == 0 && !c.Fetch {
		return c.callAndPrint(ctx, get(path, nil), previewDetails)
	}
	// The API replaces a preview as a whole, so the parts that stay are sent too.
	card, err := c.startingCard(ctx, path)
	if err != nil {
		return err
	}
	maps.Copy(card, given)
	return c.callAndPrint(ctx, patch(path, fields{"preview": card}), previewDetails)
}

// givenFields returns the parts of the preview that flags give. It uploads the image if that is a file.
func (c *preview) givenFields(ctx context.Context) (_ fields, err error) {
	given := fields{}
	setIfGiven(given, "title", c.Title)
	setIfGiven(given, "description", c.Description)
	setIfGiven(given, "image", c.Image)
	if c.Image != nil && namesFile(*c.Image) {
		given["image"], err = c.uploadImage(ctx, *c.Image)
	}
	return given, err
}

// namesFile reports whether the value of an image flag is a path, as opposed to a URL, an earlier upload or nothing.
func namesFile(image string) bool {
	return image != "" && !strings.Contains(image, "://") && !strings.HasPrefix(image, "upload:")
}

// startingCard returns the link's preview or, with --fetch, that of its destination.
func (c *preview) startingCard(ctx context.Context, path string) (fields, error) {
	var l struct {
		URL     string
		Preview fields
	}
	l.Preview = fields{}
	if err := c.call(ctx, get(path, nil), &l); err != nil || !c.Fetch {
		return l.Preview, err
	}
	fetched := fields{}
	err := c.call(ctx, post("/previews/fetch", fields{"url": l.URL}), &fetched)
	return fetched, err
}

// uploadImage uploads an image file, and returns the value that names the image in a field.
func (s apiClient) uploadImage(ctx context.Context, path string) (reference string, _ error) {
	file, err := os.Open(path)
	if err != nil {
		return "", usageErrorf("%v", err)
	}
	defer file.Close()
	r := request{method: http.MethodPost, path: "/images", file: &upload{Reader: file, size: unknownSize}}
	var uploaded struct{ Image string }
	err = s.call(ctx, r, &uploaded)
	return uploaded.Image, err
}
