package api

import (
	"context"
	"io"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/images"
	"github.com/edgelink/edgelink/internal/imagefile"
	"github.com/edgelink/edgelink/internal/link"
)

func (a *API) previewRoutes(r router) {
	op := r.post("fetch-preview", "/previews/fetch", "Read a preview from a page's Open Graph tags")
	route(op.needs(accounts.WriteLinks|accounts.Moderate), a.fetchPreview)

	op = r.create("upload-image", "/images", "Upload a PNG, JPEG, GIF or WebP image of at most 2 MiB")
	uploadRoute(op.needs(images.UploadScopes).slow(), a.uploadImage)
	op = r.get("get-image", "/images/{id}", "Download an uploaded image")
	download(op, a.getImage, images.ContentTypes()...)
}

// PreviewSource is the request body that fetches a preview.
type PreviewSource struct {
	URL string `json:"url" doc:"The page to read, such as a link's destination."`
}

type fetchPreviewRequest struct{ Body PreviewSource }

func (a *API) fetchPreview(ctx context.Context, actor accounts.Actor, in *fetchPreviewRequest) (link.Preview, error) {
	return a.Checker.Preview(ctx, actor, in.Body.URL)
}

// UploadedImage is the response to an upload of an image.
type UploadedImage struct {
	ID          string `json:"id"`
	Image       string `json:"image" doc:"The value that names the image in a field, such as preview.image. An image that nothing uses expires after a day." example:"upload:9f86d081884c7d659a2feaa0c55ad015"`
	ContentType string `json:"content_type"`
	Bytes       int    `json:"bytes"`
	Width       int    `json:"width"`
	Height      int    `json:"height"`
}

type uploadImageRequest struct{ Upload }

func (a *API) uploadImage(ctx context.Context, actor accounts.Actor, in *uploadImageRequest) (UploadedImage, error) {
	file, _, err := in.file()
	if err != nil {
		return UploadedImage{}, err
	}
	data, err := images.Read(file)
	if err != nil {
		return UploadedImage{}, err
	}
	stored, err := a.Images.Upload(ctx, actor, data)
	return UploadedImage{
		ID:          string(stored.ID),
		Image:       stored.ID.Reference(),
		ContentType: stored.ContentType,
		Bytes:       stored.Bytes,
		Width:       stored.Width,
		Height:      stored.Height,
	}, err
}

func (a *API) getImage(ctx context.Context, actor accounts.Actor, in *IDPath) (bulk.File, error) {
	f, err := a.Images.Get(ctx, actor, imagefile.ID(in.ID))
	write := func(_ context.Context, w io.Writer) error {
		_, err := w.Write(f.Data)
		return err
	}
	return bulk.File{MediaType: f.ContentType, Write: write}, err
}
