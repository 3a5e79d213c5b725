package imports

import (
	"context"
	"iter"

	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
	"github.com/edgelink/edgelink/internal/link"
)

// An import's parts. There is an outcome for each row, and both are stored before the
// job starts.
const (
	rowParts      bulk.PartSet[[]sheet.Row] = "rows"
	outcomeParts  bulk.PartSet[[]outcome]   = "outcomes"
	workbookParts bulk.PartSet[[]byte]      = "workbook"
)

// partBytes ends a part that has not come to a batch of links.
const partBytes = 1 << 20

// maxControlCharacters is for one row. JSON takes six bytes for each.
const maxControlCharacters = 100_000

// storedSize returns about how much memory a row takes on its way to the shelf.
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

// An outcome is what has come of a row. Before its step, it has the links that the row
// had in an earlier import, and any problem that was plain from the file.
type outcome struct {
	Links  []rowLink `json:"l,omitempty"`
	Code   string    `json:"p,omitempty"`
	Detail string    `json:"t,omitempty"`
}

type rowLink struct {
	ID int64 `json:"i"`
	// Place is which of the row's links it is, and Key is set by the row's step.
	Place int      `json:"n,omitempty"`
	Key   link.Key `json:"k,omitzero"`
}

type row struct {
	sheet.Row
	outcome
}

func (s *Importer) readPart(ctx context.Context, job int64, part int) ([]row, error) {
	cells, err := rowParts.Get(ctx, s.db, job, part)
	if err != nil {
		return nil, err
	}
	outcomes, err := outcomeParts.Get(ctx, s.db, job, part)
	rows := make([]row, len(outcomes))
	for i := range rows {
		rows[i] = row{cells[i], outcomes[i]}
	}
	return rows, err
}

// rows yields all of an import's. An error is its last item.
func (s *Importer) rows(ctx context.Context, j bulk.Job) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		for part := range j.Parts {
			rows, err := s.readPart(ctx, j.ID, part)
			if err != nil {
				yield(row{}, err)
				return
			}
			for _, r := range rows {
				if !yield(r, nil) {
					return
				}
			}
		}
	}
}

func idsOf(outcomes ...outcome) (ids []int64) {
	for _, o := range outcomes {
		for _, l := range o.Links {
			ids = append(ids, l.ID)
		}
	}
	return ids
}
