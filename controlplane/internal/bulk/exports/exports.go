// Package exports writes the links that pass a filter to a download: a table of the links, or an archive of their
// QR codes.
package exports

import (
	"context"
	"io"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/columns"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/links"
)

// An Exporter makes downloads of links.
type Exporter struct {
	db        *db.DB
	links     *links.Store
	downloads *bulk.DownloadLimiter
}

// New returns an exporter.
func New(d *db.DB, linkStore *links.Store, downloads *bulk.DownloadLimiter) *Exporter {
	return &Exporter{db: d, links: linkStore, downloads: downloads}
}

// Links returns a table of the links that pass a filter. The links are read page by page while the file is written.
func (e *Exporter) Links(
	ctx context.Context, actor accounts.Actor, filter links.Filter, format sheet.Format,
) (bulk.File, error) {
	selection, err := e.links.Select(ctx, actor, filter)
	if err != nil {
		return bulk.File{}, err
	}
	zone, err := accounts.Zone(ctx, e.db, actor.Workspace)
	if err != nil {
		return bulk.File{}, err
	}
	table := columns.Export{Format: format, Zone: zone, Reader: actor}
	write := func(ctx context.Context, w io.Writer) error {
		return table.Write(sheet.NewWriter(w, sheet.ShapeOf(format)), selection.Links(ctx))
	}
	file := bulk.File{Name: "links." + string(format), MediaType: format.MediaType(), Write: write}
	return e.downloads.Admit(actor, file)
}
