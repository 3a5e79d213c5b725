package domains

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/problem"
)

// A domain's files are limited because every edge holds all of them in memory.
const (
	maxFiles     = 50
	maxSiteBytes = 256 << 10
)

// File returns the text of one of a domain's files.
func (s *Store) File(ctx context.Context, actor accounts.Actor, domain, name string) (string, error) {
	d, err := s.Get(ctx, actor, domain)
	if err != nil {
		return "", err
	}
	text, found := d.Site.Files[name]
	if !found {
		return "", fileNotFound()
	}
	return text, nil
}

// PutFile makes a domain serve a file. It replaces any file of that name.
func (s *Store) PutFile(
	ctx context.Context,
	actor accounts.Actor,
	domain, name, text string,
) (Domain, receipts.Receipt, error) {
	return s.edit(ctx, actor, domain, func(ctx context.Context, c domainTx, d *Domain) error {
		if !link.IsSiteFileName(name) {
			return problem.Invalid("name", "file_name_invalid",
				"a file is %s, %s, or has a name of letters, digits, - and _ that ends in .txt, .html or .xml",
				link.AppleFile, link.AndroidFile)
		}
		if name == link.RobotsFile {
			if err := c.RequireFeatures(link.FeatureSitePages); err != nil {
				return err
			}
		}
		if name == link.AppleFile || name == link.AndroidFile {
			text = strings.TrimPrefix(text, "\ufeff") // Phones do not expect a byte order mark.
			if err := json.Unmarshal([]byte(text), new(json.RawMessage)); err != nil {
				return problem.Invalid("content", "file_invalid", "%s must be JSON: %v", name, err)
			}
		}
		record, _, err := origin.ReadLink(ctx, c, link.Key{Domain: d.ID, Code: name})
		if err != nil {
			return err
		}
		if record.Exists() {
			return problem.New(http.StatusConflict, "code_taken", "a link on %s has the code %q", d.Host, name)
		}
		if d.Site.Files == nil {
			d.Site.Files = map[string]string{}
		}
		d.Site.Files[name] = text
		size := 0
		for _, text := range d.Site.Files {
			size += len(text)
		}
		if len(d.Site.Files) > maxFiles || size > maxSiteBytes {
			return problem.Invalid("content", "too_many_files",
				"a domain has at most %d files, of %d KiB together", maxFiles, maxSiteBytes>>10)
		}
		return nil
	})
}

// RemoveFile stops a domain from serving a file.
func (s *Store) RemoveFile(
	ctx context.Context,
	actor accounts.Actor,
	domain, name string,
) (Domain, receipts.Receipt, error) {
	return s.edit(ctx, actor, domain, func(_ context.Context, _ domainTx, d *Domain) error {
		if _, found := d.Site.Files[name]; !found {
			return fileNotFound()
		}
		delete(d.Site.Files, name)
		return nil
	})
}

func fileNotFound() error {
	return problem.New(http.StatusNotFound, "file_not_found", "the domain has no file of this name")
}
