package domains

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

const (
	// maxListedCodes is the length of the list of missed codes.
	maxListedCodes = 100
	// keepMissedCode is how long a code is kept after its last miss.
	keepMissedCode = 14 * 24 * time.Hour
)

// A MissedCode is a code that people have asked for, and that no link has.
type MissedCode struct {
	Code        string    `json:"code"`
	Misses      int64     `json:"misses" doc:"The number of requests, which may be too low if edges were flooded with other unknown codes."`
	FirstMissed time.Time `json:"first_missed_at"`
	LastMissed  time.Time `json:"last_missed_at"`
}

// MissedCodes returns a domain's most missed codes, without those that are dismissed or have an answer by now.
func (s *Store) MissedCodes(ctx context.Context, actor accounts.Actor, name string) ([]MissedCode, error) {
	d, err := s.Get(ctx, actor, name)
	if err != nil {
		return nil, err
	}
	if err := d.authorizeMissedCodes(actor); err != nil {
		return nil, err
	}
	columns := func(m *MissedCode) []any {
		return []any{&m.Code, &m.Misses, sqlscan.Time(&m.FirstMissed), sqlscan.Time(&m.LastMissed)}
	}
	const query = `SELECT code, misses, first_missed_at, last_missed_at FROM missed_codes
		WHERE domain_id = ? AND NOT dismissed AND last_missed_at > ? ORDER BY misses DESC, last_missed_at DESC, code`
	stored, err := sqlscan.Select(ctx, s.db, columns, query, d.ID, time.Now().Add(-keepMissedCode).UnixMilli())
	if err != nil {
		return nil, fmt.Errorf("read missed codes: %w", err)
	}
	var listed []MissedCode
	for some := range slices.Chunk(stored, maxListedCodes) {
		missing, err := s.withoutAnswered(ctx, d, some)
		if err != nil {
			return nil, err
		}
		listed = append(listed, missing...)
		if len(listed) >= maxListedCodes {
			return listed[:maxListedCodes], nil
		}
	}
	return listed, nil
}

// authorizeMissedCodes lets a workspace see the misses on its own domains. Those on a shared domain may be meant for
// the links of any workspace, so they are only for those who see all workspaces.
func (d Domain) authorizeMissedCodes(actor accounts.Actor) error {
	if err := actor.Need(accounts.ReadStats); err != nil || d.Workspace == actor.Workspace {
		return err
	}
	return actor.Need(accounts.Moderate | accounts.Administer)
}

// withoutAnswered leaves out the codes for which a visitor now gets a link or a file.
func (s *Store) withoutAnswered(ctx context.Context, d Domain, missed []MissedCode) ([]MissedCode, error) {
	var codes []string
	for _, m := range missed {
		for candidate := range link.Candidates(m.Code) {
			codes = append(codes, candidate.Spellings...)
		}
	}
	records := map[string]link.Record{}
	for some := range slices.Chunk(codes, db.MaxIn/2) {
		if err := s.readRecords(ctx, d, some, records); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(missed, func(m MissedCode) bool {
		for candidate := range link.Candidates(m.Code) {
			answers := func(code string) bool { return candidate.Accepts(records[code]) }
			if slices.ContainsFunc(candidate.Spellings, answers) {
				return true
			}
		}
		_, isFile := d.Site.Files[m.Code]
		return isFile
	}), nil
}

// readRecords adds to records the link of each code: the one that has it, or else the one that has it in another case.
func (s *Store) readRecords(ctx context.Context, d Domain, codes []string, records map[string]link.Record) error {
	var keys, foldedKeys []link.Key
	for _, code := range codes {
		key := link.Key{Domain: d.ID, Code: code}
		keys = append(keys, key)
		foldedKeys = append(foldedKeys, key.Folded())
	}
	var folded origin.FoldedCodes
	var err error
	if d.IgnoresCase() {
		folded, err = origin.ReadFoldedCodes(ctx, s.db, foldedKeys)
		if err != nil {
			return err
		}
	}
	for _, code := range folded.Codes {
		keys = append(keys, link.Key{Domain: d.ID, Code: code})
	}
	found, err := origin.ReadLinks(ctx, s.db, keys)
	if err != nil {
		return err
	}
	for _, code := range codes {
		record := found.Record(link.Key{Domain: d.ID, Code: code})
		if !record.Exists() {
			record = found.Record(link.Key{Domain: d.ID, Code: folded.Codes[link.FoldCode(code)]})
		}
		records[code] = record
	}
	return nil
}

// DismissMissedCode takes a code off a domain's list. It stays off for as long as the code is stored.
func (s *Store) DismissMissedCode(ctx context.Context, actor accounts.Actor, name, code string) error {
	d, err := s.Get(ctx, actor, name)
	if err != nil {
		return err
	}
	if err := d.authorizeMissedCodes(actor); err != nil {
		return err
	}
	scope := accounts.Administer
	if d.Workspace == actor.Workspace {
		scope = accounts.WriteLinks
	}
	if err := actor.Need(scope); err != nil {
		return err
	}
	const update = `UPDATE missed_codes SET dismissed = TRUE WHERE domain_id = ? AND code = ? AND NOT dismissed`
	result, err := s.db.ExecContext(ctx, update, d.ID, code)
	if err != nil {
		return fmt.Errorf("dismiss a missed code: %w", err)
	}
	dismissed, err := result.RowsAffected()
	if err == nil && dismissed == 0 {
		return problem.New(http.StatusNotFound, "missed_code_not_found", "%.100q is not among the missed codes", code)
	}
	return err
}
