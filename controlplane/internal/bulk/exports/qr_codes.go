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
	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/controlplane/internal/links/qr"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/tempfile"
)

// maxImages bounds an archive's directory, which is held in memory.
const maxImages = 100_000

// QRCodes returns a ZIP archive with an image for each link that passes a filter. The archive's file links.csv says
// which image belongs to which link.
func (e *Exporter) QRCodes(
	ctx context.Context, actor accounts.Actor, filter links.Filter, drawer *qr.Drawer,
) (bulk.File, error) {
	selection, err := e.links.Select(ctx, actor, filter)
	if err != nil {
		return bulk.File{}, err
	}
	count := 0
	for ids, err := range selection.IDs(ctx) {
		if err != nil {
			return bulk.File{}, err
		}
		count += len(ids)
		if count > maxImages {
			return bulk.File{}, problem.Invalid("", "too_many_links",
				"an archive has at most %d QR codes; narrow the filter", maxImages)
		}
	}
	if err := checkLogos(ctx, selection, drawer); err != nil {
		return bulk.File{}, err
	}
	write := func(ctx context.Context, w io.Writer) error { return writeArchive(ctx, w, selection, drawer) }
	return e.downloads.Admit(actor, bulk.File{Name: "qr-codes.zip", MediaType: "application/zip", Write: write})
}

// checkLogos finds a domain without the logo that the design needs, while the download can still be refused.
func checkLogos(ctx context.Context, selection links.Selection, drawer *qr.Drawer) error {
	if !drawer.UsesDomainLogos() {
		return nil
	}
	for l, err := range selection.Links(ctx) {
		if err != nil {
			return err
		}
		if err := drawer.CheckDomain(ctx, l.Domain); err != nil {
			return err
		}
	}
	return nil
}

// writeArchive streams the images. It collects the index in a temporary file, and adds the index last.
func writeArchive(ctx context.Context, w io.Writer, selection links.Selection, drawer *qr.Drawer) error {
	archive := zip.NewWriter(w)
	indexFile, err := tempfile.Create()
	if err != nil {
		return err
	}
	defer indexFile.Close()
	index := sheet.NewText(indexFile, sheet.ShapeOf(sheet.CSV))
	_ = index.Row("file", "short_url", "title") // Close reports the errors of all rows.
	for l, err := range selection.Links(ctx) {
		if err != nil {
			return err
		}
		name := imageName(l, drawer.Format())
		address := qr.Address{Domain: l.Domain, Code: l.Code}
		image, err := drawer.Draw(ctx, address, "")
		if err != nil {
			return err
		}
		if err := addFile(archive, name, bytes.NewReader(image)); err != nil {
			return err
		}
		_ = index.Row(name, address.ShortURL(), l.Title)
	}
	if err := index.Close(); err != nil {
		return err
	}
	if _, err := indexFile.Seek(0, io.SeekStart); err != nil {
		return err
	}
	if err := addFile(archive, "links.csv", indexFile); err != nil {
		return err
	}
	return archive.Close()
}

func addFile(archive *zip.Writer, name string, data io.Reader) error {
	file, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Now()})
	if err != nil {
		return err
	}
	_, err = io.Copy(file, data)
	return err
}

// imageName returns the file name of a link's image. The name includes the link's id, because the codes Sale and sale
// would be one file on a case-insensitive file system.
func imageName(l links.Link, format qr.Format) string {
	code := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return '_'
	}, l.Code)
	return fmt.Sprintf("%.50s-%d.%s", code, l.ID, format)
}
