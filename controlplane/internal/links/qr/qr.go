// Package qr draws the QR codes of short URLs. It refuses a design that scanners would not read.
package qr

import (
	"context"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/images"
	"github.com/edgelink/edgelink/internal/imagefile"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/visitor"
)

// DomainLogo is the value of [Options.Logo] that stands for the logo of each code's domain.
const DomainLogo = "domain"

// A Service makes drawers, and loads their logos.
type Service struct {
	db     *db.DB
	images *images.Store
	// decoding admits one logo at a time to the decoders, whose memory is many times the file's size.
	decoding *semaphore.Weighted
}

// New returns a service.
func New(d *db.DB, imageStore *images.Store) *Service {
	return &Service{db: d, images: imageStore, decoding: semaphore.NewWeighted(1)}
}

// A Drawer draws any number of QR codes in one design. It is not safe for concurrent use.
type Drawer struct {
	design
	service    *Service
	countScans bool
	// uploaded is the logo of all codes. domainLogos has the logos loaded so far, if each domain's own is wanted.
	uploaded    *logo
	domainLogos map[int64]*logo
}

// Drawer checks the options, and returns a drawer for them. The actor must be allowed to read an uploaded logo.
func (s *Service) Drawer(ctx context.Context, actor accounts.Actor, format Format, o Options) (*Drawer, error) {
	parsed, err := o.parse(format)
	if err != nil {
		return nil, err
	}
	d := &Drawer{design: parsed, service: s, countScans: o.CountScans}
	switch o.Logo {
	case "":
	case DomainLogo:
		d.domainLogos = map[int64]*logo{}
	default:
		d.uploaded, err = s.uploadedLogo(ctx, actor, o.Logo)
	}
	return d, err
}

func (s *Service) uploadedLogo(ctx context.Context, actor accounts.Actor, reference string) (*logo, error) {
	id, isUpload := imagefile.ParseReference(reference)
	if !isUpload {
		return nil, problem.Invalid("logo", "logo_invalid",
			"the logo is neither the word domain nor the reference of an uploaded image")
	}
	file, err := s.images.Get(ctx, actor, id)
	if problem.Code(err) == "not_found" {
		return nil, problem.Invalid(
			"logo",
			"image_not_found",
			"the logo is not stored, or has expired; upload it again",
		)
	}
	if err != nil {
		return nil, err
	}
	return s.decodeLogo(ctx, file)
}

func (s *Service) domainLogo(ctx context.Context, domain link.Domain) (*logo, error) {
	site, err := origin.ReadSite(ctx, s.db, domain.ID)
	if err != nil {
		return nil, err
	}
	id, hasLogo := imagefile.ParseReference(site.ShownBrand().Logo)
	if !hasLogo {
		return nil, problem.Invalid("logo", "logo_missing",
			"the domain %s has no logo; give it one, or upload a logo for the QR code", domain.Name())
	}
	file, err := origin.ReadImage(ctx, s.db, id)
	if err != nil {
		return nil, err
	}
	return s.decodeLogo(ctx, file)
}

func (s *Service) decodeLogo(ctx context.Context, file imagefile.File) (*logo, error) {
	if err := s.decoding.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.decoding.Release(1)
	picture, _, err := images.Decode(file.Data)
	if err != nil {
		return nil, err
	}
	return newLogo(picture), nil
}

// Format returns the format of the drawer's images.
func (d *Drawer) Format() Format { return d.format }

// UsesDomainLogos reports whether each code gets the logo of its domain.
func (d *Drawer) UsesDomainLogos() bool { return d.domainLogos != nil }

// CheckDomain returns the problem that [Drawer.Draw] would have with a domain's logo.
func (d *Drawer) CheckDomain(ctx context.Context, domain link.Domain) error {
	_, err := d.logoFor(ctx, domain)
	return err
}

// logoFor returns nil if the design has no logo.
func (d *Drawer) logoFor(ctx context.Context, domain link.Domain) (*logo, error) {
	if !d.UsesDomainLogos() {
		return d.uploaded, nil
	}
	if known := d.domainLogos[domain.ID]; known != nil {
		return known, nil
	}
	loaded, err := d.service.domainLogo(ctx, domain)
	d.domainLogos[domain.ID] = loaded
	return loaded, err
}

// URL returns the text of an address's QR code. The query may be empty.
func (d *Drawer) URL(address Address, query string) (string, error) {
	query = strings.TrimPrefix(query, "?")
	if d.countScans {
		query = strings.TrimPrefix(query+"&"+visitor.ScanMarker, "&")
		if channel := visitor.Channel(query); channel != visitor.ScanMarker {
			return "", problem.Invalid("query", "channel_conflict",
				"the query counts the scans in the channel %.100q already; leave out the query or the switch", channel)
		}
	}
	return address.Domain.ShortURLWithQuery(address.Code, query), nil
}

// Draw returns the image of an address's QR code. The query may be empty.
func (d *Drawer) Draw(ctx context.Context, address Address, query string) ([]byte, error) {
	text, err := d.URL(address, query)
	if err != nil {
		return nil, err
	}
	logo, err := d.logoFor(ctx, address.Domain)
	if err != nil {
		return nil, err
	}
	return d.draw(text, logo)
}
