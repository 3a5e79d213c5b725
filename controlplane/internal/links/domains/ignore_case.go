package domains

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// foldBatchSize is how many codes one statement folds. Each code takes three of the statement's arguments.
const foldBatchSize = 300

// setIgnoreCase makes a domain ignore the case of codes, or heed it again. All its codes must have been folded.
func (c domainTx) setIgnoreCase(d *Domain, ignore bool) error {
	if !ignore {
		d.IgnoreCaseSeq = 0
		return nil
	}
	if d.IgnoresCase() {
		return nil
	}
	d.IgnoreCaseSeq = c.NextSeq()
	return c.RequireFeatures(link.FeatureIgnoreCase)
}

// prepareToIgnoreCase fills in folded_code for the domain's rows of the first release. The write path fills it in for
// every row that it writes, so this needs no lock, and an attempt that is interrupted leaves less for the next one.
func (s *Store) prepareToIgnoreCase(ctx context.Context, actor accounts.Actor, name string) error {
	all, err := origin.ReadDomains(ctx, s.db)
	if err != nil {
		return err
	}
	d, err := findEditable(ctx, s.db, all, actor, name)
	if err != nil || d.IgnoresCase() {
		return err
	}
	query := `SELECT code FROM links` + s.db.UseIndex("links_by_code") + `
		WHERE domain_id = ? AND code > ? AND folded_code = '' ORDER BY code LIMIT ?`
	after := ""
	for {
		codes, err := sqlscan.Select(ctx, s.db, sqlscan.One[string], query, d.ID, after, foldBatchSize)
		if err != nil {
			return fmt.Errorf("read the codes to fold: %w", err)
		}
		if len(codes) == 0 {
			return nil
		}
		after = codes[len(codes)-1]
		if err := s.foldCodes(ctx, d.ID, codes); err != nil {
			return fmt.Errorf("fold codes: %w", err)
		}
	}
}

// foldCodes sets folded_code in all of a domain's rows that have one of the codes. It finds the rows by their codes and
// not by their ids, so it cannot harm a link that has been renamed in the meantime.
func (s *Store) foldCodes(ctx context.Context, domain int64, codes []string) error {
	codes = slices.DeleteFunc(codes, func(code string) bool { return link.FoldCode(code) == code })
	if len(codes) == 0 {
		return nil
	}
	var args []any
	for _, code := range codes {
		args = append(args, code, link.FoldCode(code))
	}
	list, listArgs := db.In(codes)
	update := `UPDATE links SET folded_code = CASE code` + strings.Repeat(" WHEN ? THEN ?", len(codes)) + ` END
		WHERE domain_id = ? AND code IN ` + list
	_, err := s.db.ExecContext(ctx, update, slices.Concat(args, []any{domain}, listArgs)...)
	return err
}
