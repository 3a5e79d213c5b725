package imports

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/erasure/redact"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// A linkEraser removes one erased link from the stored files of imports.
type linkEraser struct {
	*redact.Editor
	link  int64
	texts redact.Texts
}

// EraseLink removes an erased link's text from a workspace's imports, and so from their results.
//
// A row that made the link is emptied whole, because its other cells are about the same person. So is a row that made
// no link and has one of the link's destinations. A row that made another link stays until that link is erased too.
func EraseLink(ctx context.Context, ed *redact.Editor, workspace, id int64, texts redact.Texts) error {
	jobs, err := bulk.EndedImports(ctx, ed.DB, workspace)
	if err != nil {
		return fmt.Errorf("list the imports: %w", err)
	}
	e := linkEraser{Editor: ed, link: id, texts: texts}
	for _, job := range jobs {
		const query = `SELECT part FROM bulk_parts WHERE job_id = ? AND shelf = ?`
		parts, err := sqlscan.Select(ctx, ed.DB, sqlscan.One[int], query, job, string(rowParts))
		if err != nil {
			return fmt.Errorf("list an import's parts: %w", err)
		}
		for _, part := range parts {
			err := e.erasePart(ctx, job, part)
			if err != nil && !errors.Is(err, sql.ErrNoRows) { // The import may be removed meanwhile.
				return err
			}
		}
	}
	return nil
}

// erasePart looks at a part without the lock, and takes the lock only if the part must change.
func (e linkEraser) erasePart(ctx context.Context, job int64, part int) error {
	if _, changed, err := e.readRedacted(ctx, e.DB, job, part); err != nil || !changed {
		return err
	}
	return e.Changes.WithLock(ctx, func(ctx context.Context, tx *changelog.Tx) error {
		rows, _, err := e.readRedacted(ctx, tx, job, part)
		if err != nil {
			return err
		}
		cells := make([]sheet.Row, len(rows))
		outcomes := make([]outcome, len(rows))
		for i, r := range rows {
			cells[i] = r.Row
			outcomes[i] = r.outcome
		}
		if err := rowParts.Put(ctx, tx, job, part, cells); err != nil {
			return err
		}
		if err := outcomeParts.Put(ctx, tx, job, part, outcomes); err != nil {
			return err
		}
		return eraseWorkbook(ctx, tx, job)
	})
}

// eraseWorkbook replaces an import's workbook, if it has one, with an empty file. A workbook can repeat a cell's text
// in formulas, comments and other sheets, so it cannot be redacted.
func eraseWorkbook(ctx context.Context, tx *changelog.Tx, job int64) error {
	result, err := tx.ExecContext(
		ctx,
		`DELETE FROM bulk_parts WHERE job_id = ? AND shelf = ?`,
		job,
		string(workbookParts),
	)
	if err != nil {
		return fmt.Errorf("delete an import's workbook: %w", err)
	}
	if deleted, err := result.RowsAffected(); err != nil || deleted == 0 {
		return err
	}
	return workbookParts.Put(ctx, tx, job, 0, nil)
}

// readRedacted returns the rows of a part without the erased text, and whether any had such text.
func (e linkEraser) readRedacted(
	ctx context.Context, q sqlscan.Querier, job int64, part int,
) (rows []storedRow, changed bool, _ error) {
	rows, err := readRows(ctx, q, job, part)
	if err != nil {
		return nil, false, err
	}
	for i := range rows {
		r := &rows[i]
		isOwn, err := e.isOwnRow(ctx, q, r)
		if err != nil {
			return nil, false, err
		}
		if r.Detail != "" && (isOwn || e.texts.MentionedIn(r.Detail)) {
			r.Detail = redact.Placeholder
			changed = true
		}
		if isOwn {
			emptyRow(&r.Row)
			changed = true
		} else if len(r.Links) == 0 && e.redactCells(&r.Row) {
			changed = true
		}
	}
	return rows, changed, nil
}

// isOwnRow reports whether a row is about the erased link, and about no link that remains.
func (e linkEraser) isOwnRow(ctx context.Context, q sqlscan.Querier, r *storedRow) (bool, error) {
	ids := linkIDs(r.outcome)
	if len(ids) == 0 {
		texts := slices.AppendSeq(slices.Clone(r.Cells), maps.Values(r.Targets))
		isUnparsed := r.Flaw != "" && e.texts.MentionedIn(r.Object+" "+strings.Join(texts, " "))
		return isUnparsed || slices.ContainsFunc(texts, e.texts.HasDestination), nil
	}
	if !slices.Contains(ids, e.link) {
		return false, nil
	}
	remaining, err := db.SelectIn(ctx, q, sqlscan.One[int64], `SELECT id FROM links WHERE id IN %s AND url <> ''`, ids)
	return len(remaining) == 0, err
}

// redactCells replaces the cells that are one of the link's texts, and reports whether there were any.
func (e linkEraser) redactCells(r *sheet.Row) (changed bool) {
	if r.Line == 0 { // This row holds the keys of JSON Lines.
		return false
	}
	for i, cell := range r.Cells {
		if e.texts.Has(cell) {
			r.Cells[i] = redact.Placeholder
			changed = true
		}
	}
	if changed && r.Flaw == "" {
		r.Object = string(redact.Objects([]byte(r.Object), redact.Fields(e.texts.Has)))
	}
	return changed
}

// emptyRow replaces all of a row's text. The row does not become blank, so the result still shows its clicks.
func emptyRow(r *sheet.Row) {
	for i, cell := range r.Cells {
		if cell != "" {
			r.Cells[i] = redact.Placeholder
		}
	}
	r.Targets = nil
	if r.Object != "" {
		r.Object = `{"erased":true}`
	}
	if r.Flaw != "" {
		r.Flaw = redact.Placeholder
	}
}
