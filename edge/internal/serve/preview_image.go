package serve

import (
	"net/http"
	"strings"
	"time"

	"github.com/edgelink/edgelink/edge/internal/spool"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/page"
)

// servePreviewImage serves the uploaded image of a link's preview. The path names the link, so the image is gone as
// soon as the preview is, and no cache may keep it.
func (x *exchange) servePreviewImage() int {
	if wait := x.Misses.Wait(x.clientRoute); wait > 0 {
		page.SetRetryAfter(x.w, wait)
		return x.sendPage(page.Page{Kind: page.TooManyMisses}, http.StatusTooManyRequests)
	}
	id, code, _ := strings.Cut(strings.TrimPrefix(x.r.URL.Path, link.PreviewImagePath), "/")
	if err := x.lookup(x.domain, "/"+code); err != nil {
		return x.sendUnavailable()
	}
	if !x.rec.Exists() {
		x.logTarget(spool.NoTarget)
	}
	preview, _ := x.rec.PublicPreview(time.Now())
	if id == "" || id != string(preview.UploadedImage()) {
		return sendText(x.w, http.StatusNotFound, "There is no such image.\n")
	}
	image, err := x.Images.Get(x.r.Context(), preview.UploadedImage())
	if err != nil {
		return x.sendUnavailable()
	}
	image.Send(x.w)
	return http.StatusOK
}
