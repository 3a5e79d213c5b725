package imports

import (
	"context"

	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// The parts of an import. Each row has an outcome at the same position, and both are stored before the job starts.
const (
	rowParts      bulk.PartSet[[]sheet.Row] = "rows"
	outcomeParts  bulk.PartSet[[]outcome]   = "outcomes"
	workbookParts bulk.PartSet[[]byte]      = "workbook"
)

// partBytes is the size at which a part ends, even if the part does not hold a full batch of links.
const partBytes = 1 << 20

// maxControlCharacters limits the control characters of one row, because each takes six bytes in JSON.
const maxControlCharacters = 100_000

// storedSize estimates how much memory a row takes while it is encoded for storage.
func storedSize(r sheet.Row) (int, error) {
	n := controlCharacters(r.Object)
	for _, cell := range r.Cells {
		n += controlCharacters(cell)
	}
	for _, target := range r.Targets {
		n += controlCharacters(target)
	}
	if n > maxControlCharacters {
		return 0, sheet.TooLarge("line %d has more than %d control characters", r.Line, maxControlCharacters)
	}
	return r.Bytes() + 5*n, nil
}

func controlCharacters(text string) (n int) {
	for i := range len(text) {
		if text[i] < ' ' {
			n++
		}
	}
	return n
}

// An outcome is the stored result of a row. Before the row's step, the outcome holds the links that the row had in an
// earlier import, and any problem that staging has found.
type outcome struct {
	Links []rowLink `json:"l,omitempty"`
	// Code and Detail describe the row's first problem.
	Code   string `json:"p,omitempty"`
	Detail string `json:"t,omitempty"`
}

// addProblem records an error as the row's problem, unless the error is nil or the row already has a problem.
func (o *outcome) addProblem(err error) {
	if err != nil && o.Code == "" {
		o.Code = bulk.ProblemCode(err)
		o.Detail = err.Error()
	}
}

// A rowLink is one of the links of a row.
type rowLink struct {
	ID int64 `json:"i"`
	// Target is the index of the row's target that the link belongs to.
	Target int `json:"n,omitempty"`
	// Key is set by the row's step.
	Key link.Key `json:"k,omitzero"`
}

// A storedRow is a row of the file with its outcome.
type storedRow struct {
	sheet.Row
	outcome
}

// readRows returns the rows of one part of an import.
func readRows(ctx context.Context, q sqlscan.Querier, job int64, part int) ([]storedRow, error) {
	cells, err := rowParts.Get(ctx, q, job, part)
	if err != nil {
		return nil, err
	}
	outcomes, err := outcomeParts.Get(ctx, q, job, part)
	if err != nil {
		return nil, err
	}
	rows := make([]storedRow, len(outcomes))
	for i := range rows {
		rows[i] = storedRow{Row: cells[i], outcome: outcomes[i]}
	}
	return rows, nil
}

func linkIDs(outcomes ...outcome) (ids []int64) {
	for _, o := range outcomes {
		for _, l := range o.Links {
			ids = append(ids, l.ID)
		}
	}
	return ids
}
