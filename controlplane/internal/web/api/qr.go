package api

import (
	"context"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/controlplane/internal/links/qr"
)

func (a *API) qrRoutes(r router) {
	stream(r.get("get-qr-png", "/links/{id}/qr.png", "Get a link's QR code as PNG"), "image/png", a.drawQR(qr.PNG))
	stream(r.get("get-qr-svg", "/links/{id}/qr.svg", "Get a link's QR code as SVG"), "image/svg+xml", a.drawQR(qr.SVG))
}

func (a *API) qrArchiveRoutes(r router) {
	op := r.get("export-qr-codes", "/qr.zip", "Export the QR codes of up to 100,000 links")
	download(op, a.exportQRArchive, "application/zip")
}

type qrRequest struct {
	LinkPath
	qr.Options
	Address string `query:"address" maxLength:"2000" doc:"The short URL or the code of one of the link's aliases, to use in place of the link's own address."`
	Query   string `query:"query" maxLength:"1000" doc:"A query string that is appended to the short URL in the QR code." example:"channel=poster"`
}

func (a *API) drawQR(format qr.Format) handler[qrRequest, streamBody] {
	return func(ctx context.Context, actor accounts.Actor, in *qrRequest) (streamBody, error) {
		l, err := a.Links.Get(ctx, actor, in.id())
		if err != nil {
			return nil, err
		}
		address, err := qr.ChooseAddress(l, in.Address)
		if err != nil {
			return nil, err
		}
		drawer, err := a.QR.Drawer(ctx, actor, format, in.Options)
		if err != nil {
			return nil, err
		}
		image, err := drawer.Draw(ctx, address, in.Query)
		return func(_ context.Context, w *streamWriter) error {
			_, err := w.Write(image)
			return err
		}, err
	}
}

type qrArchiveRequest struct {
	links.Filter
	Format string `query:"format" default:"png" enum:"png,svg"`
	qr.Options
}

func (a *API) exportQRArchive(ctx context.Context, actor accounts.Actor, in *qrArchiveRequest) (bulk.File, error) {
	drawer, err := a.QR.Drawer(ctx, actor, qr.Format(in.Format), in.Options)
	if err != nil {
		return bulk.File{}, err
	}
	return a.Exporter.QRCodes(ctx, actor, in.Filter, drawer)
}
