package console

import (
	"errors"
	"net/url"

	"github.com/edgelink/edgelink/controlplane/internal/images"
	"github.com/edgelink/edgelink/internal/imagefile"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// A previewCard is the data of the card that chat apps show for a link. parts/preview.html renders it.
type previewCard struct {
	link.Preview
	// Host is the short domain, and ImageURL is the console's own address of the image.
	Host, ImageURL string
}

// PreviewCard returns the card of a stored preview.
func (f *frame) PreviewCard(p link.Preview, host string) previewCard {
	card := previewCard{Preview: p, Host: link.Readable(host)}
	if p.Image != "" {
		card.ImageURL = buildURL(workspacePath(f.req.workspace.ID)+"/preview-image", url.Values{"image": {p.Image}})
	}
	return card
}

// PreviewCard returns the card of the preview that the editor's form holds.
func (e editorForm) PreviewCard() previewCard {
	host := e.Editor.Link.Domain.Host
	for _, d := range e.Editor.Domains {
		if host == "" && d.Value == e.Form.Get("domain") {
			host = d.Label
		}
	}
	return e.Form.frame.PreviewCard(previewIn(e.Form.shown()), host)
}

func previewIn(values url.Values) link.Preview {
	return link.Preview{
		Title:       values.Get("preview.title"),
		Description: values.Get("preview.description"),
		Image:       values.Get("preview.image"),
	}
}

// fillPreview replaces the form's preview with that of the typed destination.
func (r *request) fillPreview() error {
	p, err := r.Checker.Preview(r.ctx, r.actor, r.reader(r.form).linkFields().URL.Value)
	if err != nil {
		return r.locateProblem(err)
	}
	r.form.Set("preview.title", p.Title)
	r.form.Set("preview.description", p.Description)
	r.form.Set("preview.image", p.Image)
	return nil
}

// uploadPreviewImage stores the file that came with the editor's form, if any, and makes it the preview's image.
func (r *request) uploadPreviewImage() error {
	if r.file == nil {
		// Without the script, only the Upload button sends the file. Any other button sends its name.
		if r.form.Get("file") != "" {
			return problem.Invalid("file", "file_missing", "choose the file again, and press Upload first")
		}
		return nil
	}
	data, err := images.Read(r.file)
	if err != nil {
		return atFileInput(err)
	}
	stored, err := r.Images.Upload(r.ctx, r.actor, data)
	if err != nil {
		return atFileInput(err)
	}
	r.form.Set("preview.image", stored.ID.Reference())
	return nil
}

// atFileInput moves a problem to the input of the file, and keeps its wording.
func atFileInput(err error) error {
	p, ok := errors.AsType[*problem.Problem](err)
	if !ok {
		return err
	}
	located := *p
	located.Field = "file"
	return &located
}

// servePreviewImage sends the image of a preview. The console's pages load nothing from other sites, so an image that
// is given by its URL is fetched by the server.
func (r *request) servePreviewImage() error {
	f, err := r.readPreviewImage(r.query.Get("image"))
	if err != nil {
		return err
	}
	r.responded = true
	r.writer.Header().Set("Cache-Control", "private, max-age=300")
	f.Send(r.writer)
	return nil
}

func (r *request) readPreviewImage(image string) (imagefile.File, error) {
	if id, isUpload := imagefile.ParseReference(image); isUpload {
		return r.Images.Get(r.ctx, r.actor, id)
	}
	return r.Checker.Image(r.ctx, r.actor, image)
}
