package api

import (
	"context"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/links/qr"
)

func (a *API) qrRoutes(r router) {
	stream(r.get("get-qr-png", "/links/{id}/qr.png", "Get a link's QR code as PNG"), "image/png", a.drawQR(qr.PNG))
	stream(r.get("get-qr-svg", "/links/{id}/qr.svg", "Get a link's QR code as SVG"), "image/svg+xml", a.drawQR(qr.SVG))
}

// QRSize is the width of a QR code.
type QRSize struct {
	Size int `query:"size" default:"512" minimum:"64" maximum:"2048" doc:"The width of the QR code in pixels, rounded down to whole modules."`
}

type qrRequest struct {
	LinkPath
	QRSize
	Query string `query:"query" maxLength:"1000" doc:"A query string that is appended to the short URL in the QR code." example:"channel=poster"`
}

func (a *API) drawQR(format qr.Format) handler[qrRequest, streamBody] {
	return func(ctx context.Context, actor accounts.Actor, in *qrRequest) (streamBody, error) {
		l, err := a.Links.Get(ctx, actor, in.id())
		if err != nil {
			return nil, err
		}
		shortURL := l.Domain.ShortURLWithQuery(l.Code, strings.TrimPrefix(in.Query, "?"))
		image, err := qr.Draw(shortURL, format, in.Size)
		return func(_ context.Context, w *streamWriter) error {
			_, err := w.Write(image)
			return err
		}, err
	}
}
