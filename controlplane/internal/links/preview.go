package links

import (
	"context"
	"database/sql"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/images"
	"github.com/edgelink/edgelink/internal/imagefile"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// These limit the texts of a preview, in characters.
const (
	MaxPreviewTitle       = 200
	MaxPreviewDescription = 500
)

func (v *validator) validatePreview(c *validatedOp) (err error) {
	p := &c.Preview.Value
	p.Title, err = cleanPreviewText(p.Title, MaxPreviewTitle)
	if err != nil {
		return problem.WithField("preview.title", err)
	}
	p.Description, err = cleanPreviewText(p.Description, MaxPreviewDescription)
	if err != nil {
		return problem.WithField("preview.description", err)
	}
	p.Image, err = parsePreviewImage(p.Image)
	return problem.WithField("preview.image", err)
}

// cleanPreviewText returns a text as one line, which is how a card shows it.
func cleanPreviewText(text string, limit int) (string, error) {
	text = strings.Join(strings.Fields(text), " ")
	if !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return "", problem.Invalid("", "preview_invalid", "the text has a control character, or is not UTF-8")
	}
	if n := utf8.RuneCountInString(text); n > limit {
		return "", problem.Invalid("", "preview_too_long", "the text has %d characters; the limit is %d", n, limit)
	}
	return text, nil
}

var errPreviewImage = problem.Invalid("", "preview_invalid",
	"the image is an http or https URL, or the upload:ID that its upload has returned")

// parsePreviewImage normalises an image's URL. Unlike a destination, an image needs its scheme, so that the name of a
// file, such as card.png, is not taken for a host.
func parsePreviewImage(text string) (string, error) {
	text = strings.TrimSpace(text)
	if _, isUpload := imagefile.ParseReference(text); isUpload || text == "" {
		return text, nil
	}
	if !isWebURL(strings.ToLower(text)) {
		return "", errPreviewImage
	}
	d, err := link.ParseDestination(text, nil)
	return d.URL, err
}

// checkPreviewImage refuses a new uploaded image that the link's workspace does not have.
func (g *group) checkPreviewImage(ctx context.Context, before, after *Link) error {
	id := after.Preview.UploadedImage()
	if id == "" || id == before.Preview.UploadedImage() {
		return nil
	}
	return problem.WithField("preview.image", images.Require(ctx, g.tx, after.Workspace, id))
}

// MissingPreviewImages returns those of the values of preview.image that name an upload which the actor's workspace
// does not have.
func (s *Store) MissingPreviewImages(ctx context.Context, actor accounts.Actor, values []string) ([]string, error) {
	var missing []string
	for _, value := range slices.Compact(slices.Sorted(slices.Values(values))) {
		id, isUpload := imagefile.ParseReference(value)
		if !isUpload {
			continue
		}
		err := images.Require(ctx, s.db, actor.Workspace, id)
		if problem.Code(err) != "" {
			missing = append(missing, value)
		} else if err != nil {
			return nil, err
		}
	}
	return missing, nil
}

// saveImageUses records which uploaded images the links use. A deleted link keeps its image, for a restore and for
// the abuse desk.
func (s *Store) saveImageUses(ctx context.Context, tx *sql.Tx, before, after, created []Link) error {
	var uses []images.Use
	add := func(l Link, earlier imagefile.ID) {
		if id := l.Preview.UploadedImage(); id != earlier {
			holder := images.OfLink(l.ID)
			uses = append(uses, images.Use{Holder: holder, Image: earlier, Ended: true})
			uses = append(uses, images.Use{Holder: holder, Image: id})
		}
	}
	for i, l := range after {
		add(l, before[i].Preview.UploadedImage())
	}
	for _, l := range created {
		add(l, "")
	}
	return images.SaveUses(ctx, s.db, tx, uses)
}
