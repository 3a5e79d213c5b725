package imports

import (
	"cmp"
	"context"
	"io"
	"iter"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/linktotals"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
)

// ResultOptions says what is wanted of an import's result.
type ResultOptions struct {
	Format   string `query:"format" enum:"csv,tsv,xlsx,jsonl" doc:"Without it, that of the file."`
	Clicks   bool   `query:"clicks" default:"true" doc:"Add each row's clicks and first click."`
	Failed   bool   `query:"failed" doc:"Only the header and the rows that did not go in."`
	Verbatim bool   `query:"verbatim" doc:"For CSV that no spreadsheet will open: put no apostrophe before a cell such as =1+1."`
}

type result struct {
	*Importer
	ResultOptions
	job     bulk.Job
	shape   sheet.Shape
	domains link.Domains
	zone    *time.Location
}

// Result returns an import's file as it was, with each row's link beside it.
func (s *Importer) Result(
	ctx context.Context,
	actor accounts.Actor,
	id int64,
	options ResultOptions,
) (f bulk.File, err error) {
	r := &result{Importer: s, ResultOptions: options}
	if r.job, err = s.jobs.Find(ctx, actor, bulk.Import, id); err != nil {
		return f, err
	} else if r.job.State == bulk.StateRunning {
		return f, r.job.StillRunning()
	}
	if r.domains, err = origin.ReadDomains(ctx, s.db); err != nil {
		return f, err
	}
	if r.zone, err = accounts.Zone(ctx, s.db, actor.Workspace); err != nil {
		return f, err
	}
	r.shape = r.job.Layout.Shape
	if format := sheet.Format(options.Format); format != "" && format != r.shape.Format {
		r.shape = sheet.ShapeOf(format)
	} else if r.shape.Format == sheet.List {
		r.shape.Format = sheet.CSV
	}
	name := cmp.Or(strings.TrimSuffix(r.job.Name, path.Ext(r.job.Name)), "import")
	switch {
	case options.Failed:
		name += "-failed."
	case !options.Clicks:
		name += "-links-without-clicks."
	default:
		name += "-links."
	}
	return s.downloads.Admit(actor, bulk.File{name + string(r.shape.Format), r.shape.Format.MediaType(), r.write})
}

func (r *result) write(ctx context.Context, w io.Writer) error {
	layout := r.job.Layout
	e := sheet.Extension{Width: layout.Width, Names: r.names(), Rows: r.rows(ctx)}
	switch format := r.shape.Format; {
	case format == sheet.XLSX && layout.Format == format && !r.Failed:
		original, err := openStoredWorkbook(ctx, r.db, r.job.ID)
		if err != nil {
			return err
		}
		return e.WriteWorkbook(w, original, original.size, layout.Sheet)
	case format == sheet.JSONL && layout.Format == format:
		return e.WriteObjects(w, r.shape)
	case format == sheet.CSV || format == sheet.TSV:
		text := sheet.NewText(w, r.shape)
		text.Verbatim = r.Verbatim
		return e.Write(text)
	default:
		return e.Write(sheet.NewWriter(w, r.shape))
	}
}

// cells leaves out the columns that are not wanted. Errors come last, so that the
// other columns are where they would be without.
func (r *result) cells(shortURL, clicks, firstClick, problem any) []any {
	cells := []any{shortURL}
	if r.Clicks {
		cells = append(cells, clicks, firstClick)
	}
	if r.job.Failed > 0 || r.job.State != bulk.StateDone {
		cells = append(cells, problem)
	}
	return cells
}

// names are in the language of the header, and none is in it already.
func (r *result) names() []any {
	header := r.job.Layout.Header
	names := r.cells("short_url", "clicks", "first_click", "error")
	if r.job.Layout.Format != sheet.JSONL &&
		strings.ContainsFunc(strings.Join(header, ""), func(r rune) bool { return unicode.Is(unicode.Han, r) }) {
		names = r.cells("短链接", "点击次数", "首次点击", "错误")
	}
	for i := range names {
		for slices.ContainsFunc(header, func(name string) bool { return strings.EqualFold(strings.TrimSpace(name), names[i].(string)) }) {
			names[i] = "edgelink_" + names[i].(string)
		}
	}
	return names
}

// header returns the one to begin with, where the file's own will not do: JSON Lines
// needs a key for each column, and a plain list has none.
func (r *result) header() (cells []string) {
	layout := r.job.Layout
	if r.shape.Format == layout.Format || r.shape.Format != sheet.JSONL && layout.Header != nil {
		return nil
	}
	for i := range layout.Width {
		name := strings.TrimSpace(sheet.Row{Cells: layout.Header}.Cell(i))
		for _, c := range layout.Columns {
			if c.Index == i {
				name = cmp.Or(name, c.Field)
			}
		}
		if name == "" || slices.Contains(cells, name) {
			name += sheet.ColumnName(i)
		}
		cells = append(cells, name)
	}
	return cells
}

func (r *result) rows(ctx context.Context) iter.Seq2[sheet.Extended, error] {
	return func(yield func(sheet.Extended, error) bool) {
		layout := r.job.Layout
		header := r.header()
		if header != nil && !yield(sheet.Extended{Row: sheet.Row{Cells: header}, Added: r.names()}, nil) {
			return
		}
		onlyData := r.Failed || header != nil && r.shape.Format == sheet.JSONL
		for part := range r.job.Parts {
			rows, totals, err := r.readPart(ctx, part)
			if err != nil {
				yield(sheet.Extended{}, err)
				return
			}
			for _, row := range rows {
				out := sheet.Extended{Row: row.Row}
				wanted := !onlyData
				switch {
				case layout.IsData(row.Row) && part >= r.job.Step:
					out.Added = r.cells(nil, nil, nil, "the import was stopped before this row")
					wanted = true
				case layout.IsData(row.Row):
					out.Added = r.added(row.outcome, totals)
					wanted = !r.Failed || row.Code != ""
				case row.Line == layout.HeaderLine && header == nil:
					out.Added = r.names()
					wanted = true
				}
				if wanted && !yield(out, nil) {
					return
				}
			}
		}
	}
}

func (r *result) readPart(ctx context.Context, part int) (rows []row, totals linktotals.Totals, err error) {
	if rows, err = r.Importer.readPart(ctx, r.job.ID, part); err != nil || !r.Clicks {
		return rows, nil, err
	}
	var ids []int64
	for _, row := range rows {
		ids = append(ids, idsOf(row.outcome)...)
	}
	totals, err = linktotals.Read(ctx, r.db, ids)
	return rows, totals, err
}

func (r *result) added(o outcome, totals linktotals.Totals) []any {
	if len(o.Links) == 0 {
		return r.cells(nil, nil, nil, o.Detail)
	}
	var shortURLs []string
	for _, l := range o.Links {
		if d, exists := r.domains.ByID(l.Key.Domain); exists {
			shortURLs = append(shortURLs, d.ShortURL(l.Key.Code))
		}
	}
	var first any
	sum := totals.Sum(idsOf(o))
	if at := time.UnixMilli(sum.First).In(r.zone); sum.First != 0 && r.shape.Format == sheet.JSONL {
		first = at
	} else if sum.First != 0 {
		first = at.Format(time.DateTime)
	}
	return r.cells(strings.Join(shortURLs, " "), sum.Clicks, first, o.Detail)
}
