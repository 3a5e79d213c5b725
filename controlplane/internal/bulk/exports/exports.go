// Package exports writes the links that pass a filter to a download: a table of the links, or an archive of their
// QR codes.
package exports

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"

	"github.com/klauspost/compress/zip"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/columns"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/controlplane/internal/links/qr"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/tempfile"
)

// maxImages bounds an archive's directory, which is held in memory.
const maxImages = 100_000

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

// Export returns the links that pass a filter.
func (s *Exporter) Links(
	ctx context.Context,
	actor accounts.Actor,
	f links.Filter,
	format sheet.Format,
) (bulk.File, error) {
	selection, err := s.links.Select(ctx, actor, f)
	if err != nil {
		return bulk.File{}, err
	}
	zone, err := accounts.Zone(ctx, s.db, actor.Workspace)
	if err != nil {
		return bulk.File{}, err
	}
	e := columns.Export{Format: format, Zone: zone, Reader: actor}
	write := func(ctx context.Context, w io.Writer) error {
		return e.Write(sheet.NewWriter(w, sheet.ShapeOf(format)), selection.Links(ctx))
	}
	return s.downloads.Admit(actor, bulk.File{"links." + string(format), format.MediaType(), write})
}

// QRCodes returns an archive with an image for each link that passes a filter, and a
// table of which is which.
func (s *Exporter) QRCodes(
	ctx context.Context,
	actor accounts.Actor,
	f links.Filter,
	format qr.Format,
	size int,
) (bulk.File, error) {
	selection, err := s.links.Select(ctx, actor, f)
	if err != nil {
		return bulk.File{}, err
	}
	n := 0
	for ids, err := range selection.IDs(ctx) {
		n += len(ids)
		if err != nil {
			return bulk.File{}, err
		} else if n > maxImages {
			return bulk.File{}, problem.Invalid(
				"",
				"too_many_links",
				"an archive has at most %d QR codes; narrow the filter",
				maxImages,
			)
		}
	}
	return s.downloads.Admit(
		actor,
		bulk.File{"qr-codes.zip", "application/zip", func(ctx context.Context, w io.Writer) error {
			return writeImages(ctx, zip.NewWriter(w), selection, format, size)
		}},
	)
}

func writeImages(
	ctx context.Context,
	archive *zip.Writer,
	selection links.Selection,
	format qr.Format,
	size int,
) error {
	add := func(name string, data io.Reader) error {
		file, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Now()})
		if err == nil {
			_, err = io.Copy(file, data)
		}
		return err
	}
	index, err := tempfile.Create()
	if err != nil {
		return err
	}
	defer index.Close()
	table := sheet.NewText(index, sheet.ShapeOf(sheet.CSV))
	_ = table.Row("file", "short_url", "title") // Close has the error
	for l, err := range selection.Links(ctx) {
		if err != nil {
			return err
		}
		name := fileName(l, format)
		shortURL := l.Domain.ShortURL(l.Code)
		image, err := qr.Draw(shortURL, format, size)
		if err == nil {
			err = add(name, bytes.NewReader(image))
		}
		if err != nil {
			return err
		}
		_ = table.Row(name, shortURL, l.Title)
	}
	if err := table.Close(); err != nil {
		return err
	}
	if _, err := index.Seek(0, io.SeekStart); err != nil {
		return err
	}
	if err := add("links.csv", index); err != nil {
		return err
	}
	return archive.Close()
}

// fileName has the link's id, as Sale and sale are one file on most disks.
func fileName(l links.Link, format qr.Format) string {
	code := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return '_'
	}, l.Code)
	return fmt.Sprintf("%.50s-%d.%s", code, l.ID, format)
}
