package imports

import (
	"cmp"
	"context"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/problem"
)

// The values of [bulk.Settings.Codes].
const (
	randomCodes = "random"
	domainCodes = "domain"
)

// settingsTimeout bounds the reads that check the settings, so that a hung database gives an error.
const settingsTimeout = 30 * time.Second

// wantsUnguessableCodes reports whether an import makes random codes. It is also true for a stored job that lacks the
// setting.
func wantsUnguessableCodes(settings bulk.Settings) bool { return settings.Codes != domainCodes }

// normalizeSettings validates a job's settings, and rewrites them in canonical form.
func (im *Importer) normalizeSettings(ctx context.Context, j *bulk.Job) error {
	ctx, cancel := context.WithTimeout(ctx, settingsTimeout)
	defer cancel()
	zone, err := accounts.Zone(ctx, im.db, j.Workspace)
	if err != nil {
		return err
	}
	j.TimeZone = zone.String()
	j.Codes = cmp.Or(j.Codes, randomCodes)
	if j.Codes != randomCodes && j.Codes != domainCodes {
		return problem.Invalid("codes", "request_invalid", "codes is %s or %s", randomCodes, domainCodes)
	}
	j.Tags, err = links.CleanTags(j.Tags)
	if err != nil {
		return err
	}
	if j.ExpiresAt != "" {
		expiry, err := bulk.ParseExpiry(j.ExpiresAt, zone)
		if err != nil {
			return err
		}
		j.ExpiresAt = expiry.Format(time.RFC3339Nano)
	}
	if j.Domain == "" {
		return nil
	}
	all, err := origin.ReadDomains(ctx, im.db)
	if err != nil {
		return err
	}
	domain, err := all.ForWorkspace(j.Workspace).ByName(j.Domain)
	j.Domain = domain.Name()
	return err
}
