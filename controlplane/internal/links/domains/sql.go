package domains

import (
	"context"
	"reflect"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/images"
	"github.com/edgelink/edgelink/controlplane/internal/links/codes"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/plainjson"
)

// hasLinks reports whether a domain has links outside one workspace. An alias belongs to the workspace of its link.
func (c domainTx) hasLinks(ctx context.Context, domain, exceptWorkspace int64) (used bool, err error) {
	const query = `SELECT EXISTS (
		SELECT 1 FROM links address LEFT JOIN links aliased ON aliased.id = address.alias_of
		WHERE address.domain_id = ? AND address.deleted_seq = 0
			AND COALESCE(aliased.workspace_id, address.workspace_id) <> ?)`
	err = c.QueryRowContext(ctx, query, domain, exceptWorkspace).Scan(&used)
	return used, err
}

// insert adds a domain. Its id is the sequence number of the change, so that no id is ever reused.
func (c domainTx) insert(ctx context.Context, d link.Domain, provisional bool) (_ Domain, err error) {
	d.ID = c.NextSeq()
	d.Codes, err = codes.NormalizeStyle(d.Codes)
	if err != nil {
		return Domain{}, err
	}
	const insert = `INSERT INTO domains (id, scheme, host, port, is_default, provisional, workspace_id,
			code_strategy, code_length, code_alphabet, site_seq, cdn)
		VALUES (?, ?, ?, ?, ?, ?, 0, ?, ?, ?, 0, '')`
	_, err = c.ExecContext(ctx, insert,
		d.ID, d.Scheme, d.Host, d.Port, d.Default, provisional, d.Codes.Strategy, d.Codes.Length, d.Codes.Alphabet)
	return Domain{Domain: d}, err
}

// update saves a domain, and its site and CDN settings if they have changed.
func (s *Store) update(ctx context.Context, c domainTx, before, d Domain) error {
	// The next owner must not learn what the visitors of the previous one have asked for, nor inherit its takedown.
	if before.Workspace != d.Workspace {
		d.Site.OwnerBlocked = false
		if _, err := c.ExecContext(ctx, `DELETE FROM missed_codes WHERE domain_id = ?`, d.ID); err != nil {
			return err
		}
	}
	if before.Site.Brand != d.Site.Brand {
		if err := images.SetUses(ctx, s.db, c.Tx.Tx, images.OfDomain(d.ID), imagesOf(d.Site.Brand)...); err != nil {
			return err
		}
	}
	if !reflect.DeepEqual(before.Site, d.Site) {
		if _, err := saveSite(ctx, s.db, c.Tx, d); err != nil {
			return err
		}
	}
	if !reflect.DeepEqual(before.Caching, d.Caching) {
		rows := [][]any{{d.ID, string(plainjson.Encode(d.Caching))}}
		if err := s.db.Upsert(ctx, c.Tx.Tx, "cachings (domain_id, body)", rows, "body = new.body"); err != nil {
			return err
		}
	}
	const update = `UPDATE domains
		SET workspace_id = ?, code_strategy = ?, code_length = ?, code_alphabet = ?, cdn = ?, ignore_case_seq = ?
		WHERE id = ?`
	_, err := c.ExecContext(ctx, update, d.Workspace, d.Codes.Strategy, d.Codes.Length, d.Codes.Alphabet,
		string(plainjson.Encode(d.CDN)), d.IgnoreCaseSeq, d.ID)
	return err
}

// saveSite saves a domain's site and returns its new version, which is the sequence number of the next change.
func saveSite(ctx context.Context, store *db.DB, tx *changelog.Tx, d Domain) (int64, error) {
	rows := [][]any{{d.ID, string(plainjson.Encode(d.Site))}}
	if err := store.Upsert(ctx, tx.Tx, "sites (domain_id, body)", rows, "body = new.body"); err != nil {
		return 0, err
	}
	_, err := tx.ExecContext(ctx, `UPDATE domains SET site_seq = ? WHERE id = ?`, tx.NextSeq(), d.ID)
	return tx.NextSeq(), err
}
