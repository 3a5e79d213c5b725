package domains

import (
	"context"
	"encoding/base64"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/images"
	"github.com/edgelink/edgelink/internal/imagefile"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/page"
	"github.com/edgelink/edgelink/internal/patch"
	"github.com/edgelink/edgelink/internal/problem"
)

const (
	maxBrandNameChars = 60
	// maxBrandImageBytes is less than an upload may have, because every visitor page loads the brand's images.
	maxBrandImageBytes = 256 << 10
)

// BrandFields is what can be set of a brand. A field that is left out stays as it is, and null removes it.
type BrandFields struct {
	Name       patch.Field[string] `json:"name" required:"false" doc:"The name on the pages, of at most 60 characters."`
	Logo       patch.Field[string] `json:"logo" required:"false" doc:"The reference of an uploaded image of at most 256 KiB, as POST /images returns it."`
	Favicon    patch.Field[string] `json:"favicon" required:"false" doc:"The reference of an uploaded image of at most 256 KiB, as POST /images returns it."`
	Color      patch.Field[string] `json:"color" required:"false" doc:"The colour of buttons, such as #00aa66. Their text is black or white, whichever is more legible."`
	SupportURL patch.Field[string] `json:"support_url" required:"false" doc:"The web page at which visitors get help. It is screened like a destination."`
}

// applyPages sets the fields that change what visitors see in place of a link. Edges of the first release would ignore
// them.
func (f Fields) applyPages(ctx context.Context, c domainTx, site *link.Site) error {
	before := *site
	if err := setFallThrough(site, f.FallThrough); err != nil {
		return err
	}
	if err := setLanguage(site, f.Language); err != nil {
		return err
	}
	if f.Brand.Null {
		site.Brand = link.Brand{}
	}
	if err := f.Brand.Value.applyTo(ctx, c, &site.Brand); err != nil {
		return err
	}
	if site.FallThrough && !before.FallThrough ||
		site.Language != "" && site.Language != before.Language ||
		site.Brand != (link.Brand{}) && site.Brand != before.Brand {
		return c.RequireFeatures(link.FeatureSitePages)
	}
	return nil
}

// setFallThrough must follow any change of the not-found URL. Removing that URL ends the fall-through.
func setFallThrough(site *link.Site, given patch.Field[bool]) error {
	given.ApplyTo(&site.FallThrough)
	if site.NotFoundURL != "" {
		return nil
	}
	if given.Given && given.Value {
		return problem.Invalid("fall_through", "not_found_url_missing",
			"unknown codes can fall through only if the domain has a not-found URL")
	}
	site.FallThrough = false
	return nil
}

func setLanguage(site *link.Site, given patch.Field[string]) error {
	given.Value = strings.ToLower(strings.TrimSpace(given.Value))
	if given.Value != "" && !slices.Contains(page.Languages(), given.Value) {
		return problem.Invalid("language", "language_invalid",
			"the pages have these languages: %s", strings.Join(page.Languages(), ", "))
	}
	given.ApplyTo(&site.Language)
	return nil
}

func (f BrandFields) applyTo(ctx context.Context, c domainTx, brand *link.Brand) error {
	if err := setBrandName(brand, f.Name); err != nil {
		return err
	}
	if err := setColor(brand, f.Color); err != nil {
		return err
	}
	if err := c.setImage(ctx, "brand.logo", f.Logo, &brand.Logo); err != nil {
		return err
	}
	if err := c.setImage(ctx, "brand.favicon", f.Favicon, &brand.Favicon); err != nil {
		return err
	}
	return c.setURL(ctx, "brand.support_url", f.SupportURL, &brand.SupportURL)
}

func setBrandName(brand *link.Brand, given patch.Field[string]) error {
	given.Value = strings.TrimSpace(given.Value)
	if utf8.RuneCountInString(given.Value) > maxBrandNameChars {
		return problem.Invalid(
			"brand.name",
			"brand_invalid",
			"a brand's name has at most %d characters",
			maxBrandNameChars,
		)
	}
	isControl := func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) }
	if !utf8.ValidString(given.Value) || strings.ContainsFunc(given.Value, isControl) {
		return problem.Invalid("brand.name", "brand_invalid", "a brand's name is one line, without control characters")
	}
	given.ApplyTo(&brand.Name)
	return nil
}

func setColor(brand *link.Brand, given patch.Field[string]) error {
	given.ApplyTo(&brand.Color)
	if !given.Given || given.Value == "" {
		return nil
	}
	color, valid := page.NormalizeColor(strings.TrimSpace(given.Value))
	if !valid {
		return problem.Invalid("brand.color", "brand_invalid",
			"%.40q is not a colour of a brand; write it like #00aa66", given.Value)
	}
	brand.Color = color
	return nil
}

// setImage sets a logo or a favicon to an image that the actor's workspace has uploaded.
func (c domainTx) setImage(ctx context.Context, field string, given patch.Field[string], reference *string) error {
	isNew := given.Value != "" && given.Value != *reference
	given.ApplyTo(reference)
	if !isNew {
		return nil
	}
	id, valid := imagefile.ParseReference(given.Value)
	if !valid {
		return problem.Invalid(field, "brand_invalid", "upload the image first, and give the reference that it gets")
	}
	if err := images.Require(ctx, c, c.actor.Workspace, id); err != nil {
		return problem.WithField(field, err)
	}
	file, err := origin.ReadImage(ctx, c, id)
	if err != nil {
		return err
	}
	if len(file.Data) > maxBrandImageBytes {
		return problem.Invalid(
			field,
			"image_too_large",
			"a logo or a favicon has at most %d KiB",
			maxBrandImageBytes>>10,
		)
	}
	return nil
}

// imagesOf returns the ids of the images that a brand uses.
func imagesOf(brand link.Brand) (ids []imagefile.ID) {
	for _, reference := range []string{brand.Logo, brand.Favicon} {
		if id, found := imagefile.ParseReference(reference); found {
			ids = append(ids, id)
		}
	}
	return slices.Compact(ids)
}

// Theme returns the theme of a domain's pages, for a preview. Its images are data URLs, so it needs no edge.
func (s *Store) Theme(ctx context.Context, actor accounts.Actor, name string) (*page.Theme, error) {
	d, err := s.Get(ctx, actor, name)
	if err != nil {
		return nil, err
	}
	dataURLs := map[imagefile.ID]string{}
	for _, id := range imagesOf(d.Site.ShownBrand()) {
		file, err := origin.ReadImage(ctx, s.db, id)
		if err != nil {
			return nil, err
		}
		dataURLs[id] = "data:" + file.ContentType + ";base64," + base64.StdEncoding.EncodeToString(file.Data)
	}
	return page.NewTheme(&d.Site, "", func(id imagefile.ID) string { return dataURLs[id] }), nil
}
