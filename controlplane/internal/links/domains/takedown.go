package domains

import (
	"context"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// ApplyBans makes the edges withhold exactly those root, not-found and support URLs that one of the bans covers, and
// the brands of the workspaces that are banned.
func ApplyBans(ctx context.Context, store *db.DB, tx *changelog.Tx, bans link.Bans) error {
	all, err := origin.ReadDomains(ctx, tx)
	if err != nil {
		return err
	}
	changed := false
	for i := range all {
		d, err := readDomain(ctx, tx, all[i])
		if err != nil {
			return err
		}
		banned := d.bannedURLs(bans)
		ownerBlocked := d.Workspace != 0 && slices.Contains(bans, link.Ban{Owner: link.Owner{Workspace: d.Workspace}})
		if slices.Equal(banned, d.Site.BlockedURLs) && ownerBlocked == d.Site.OwnerBlocked {
			continue
		}
		d.Site.BlockedURLs = banned
		d.Site.OwnerBlocked = ownerBlocked
		changed = true
		all[i].SiteSeq, err = saveSite(ctx, store, tx, d)
		if err != nil {
			return err
		}
	}
	if changed {
		tx.AppendDomains(all)
	}
	return nil
}

// FindBanned returns the names of the domains whose root, not-found or support URL a ban covers.
func FindBanned(ctx context.Context, q sqlscan.Querier, ban link.Ban) (names []string, _ error) {
	all, err := origin.ReadDomains(ctx, q)
	for _, bare := range all {
		d, err := readDomain(ctx, q, bare)
		if err != nil {
			return nil, err
		}
		if d.bannedURLs(link.Bans{ban}) != nil {
			names = append(names, d.Name())
		}
	}
	return names, err
}

func (d Domain) bannedURLs(bans link.Bans) (urls []string) {
	for _, url := range d.Site.URLs() {
		if url != "" && bans.Match(link.Record{ID: d.ID, URL: url, Owner: link.Owner{Workspace: d.Workspace}}) {
			urls = append(urls, url)
		}
	}
	return urls
}
