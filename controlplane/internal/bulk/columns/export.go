package columns

import (
	"iter"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
	"github.com/edgelink/edgelink/controlplane/internal/links"
)

// An Export says how links are written as rows.
type Export struct {
	Format sheet.Format
	Zone   *time.Location
	Reader accounts.Actor
}

// Write writes the links as a table that an import can read back.
func (e Export) Write(w sheet.Writer, all iter.Seq2[links.Link, error]) error {
	hidden := onlyInJSON
	if e.Format == sheet.JSONL {
		hidden = onlyInTables
	}
	var (
		shown []field
		cells []any
	)
	for _, f := range fields {
		if f.get != nil && f.traits&hidden == 0 {
			shown = append(shown, f)
			cells = append(cells, f.name)
		}
	}
	if err := w.Row(cells...); err != nil {
		return err
	}
	for l, err := range all {
		if err != nil {
			return err
		}
		for i, f := range shown {
			cells[i] = f.get(&l)
			if t, ok := cells[i].(time.Time); ok {
				cells[i] = t.In(e.Zone)
			} else if f.traits&secret != 0 && !e.Reader.In(l.Workspace).Can(accounts.ManageWorkspace) {
				cells[i] = nil
			}
		}
		if err := w.Row(cells...); err != nil {
			return err
		}
	}
	return w.Close()
}
