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
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
)

// ResultOptions says what the result of an import should contain.
type ResultOptions struct {
	Format   string `query:"format" enum:"csv,tsv,xlsx,jsonl" doc:"The default is the format of the imported file."`
	Clicks   bool   `query:"clicks" default:"true" doc:"Add each row's clicks and first click."`
	Failed   bool   `query:"failed" doc:"Return only the header and the rows that were not imported."`
	Verbatim bool   `query:"verbatim" doc:"Put no apostrophe before a cell such as =1+1. Use this only for CSV that no spreadsheet will open."`
}

// A resultWriter writes an import's rows with the added columns.
type resultWriter struct {
	db      *db.DB
	options ResultOptions
	job     bulk.Job
	// shape is the format and the encoding of the result.
	shape   sheet.Shape
	domains link.Domains
	zone    *time.Location
}

// Result returns the imported file as it was, with each row's link beside it. The import must have ended.
func (im *Importer) Result(
	ctx context.Context, actor accounts.Actor, id int64, options ResultOptions,
) (bulk.File, error) {
	j, err := im.jobs.Find(ctx, actor, bulk.Import, id)
	if err != nil {
		return bulk.File{}, err
	}
	if j.State == bulk.StateRunning {
		return bulk.File{}, j.StillRunning()
	}
	allDomains, err := origin.ReadDomains(ctx, im.db)
	if err != nil {
		return bulk.File{}, err
	}
	zone, err := accounts.Zone(ctx, im.db, actor.Workspace)
	if err != nil {
		return bulk.File{}, err
	}
	shape := resultShape(j.Layout.Shape, sheet.Format(options.Format))
	r := &resultWriter{db: im.db, options: options, job: j, shape: shape, domains: allDomains, zone: zone}
	return im.downloads.Admit(actor, bulk.File{Name: r.fileName(), MediaType: shape.Format.MediaType(), Write: r.write})
}

// resultShape keeps the shape of the imported file, unless another format is wanted. A plain list becomes CSV.
func resultShape(imported sheet.Shape, wanted sheet.Format) sheet.Shape {
	if wanted != "" && wanted != imported.Format {
		return sheet.ShapeOf(wanted)
	}
	if imported.Format == sheet.List {
		imported.Format = sheet.CSV
	}
	return imported
}

func (r *resultWriter) fileName() string {
	name := cmp.Or(strings.TrimSuffix(r.job.Name, path.Ext(r.job.Name)), "import")
	switch {
	case r.options.Failed:
		name += "-failed."
	case !r.options.Clicks:
		name += "-links-without-clicks."
	default:
		name += "-links."
	}
	return name + string(r.shape.Format)
}

func (r *resultWriter) write(ctx context.Context, w io.Writer) error {
	layout := r.job.Layout
	extension := sheet.Extension{Width: layout.Width, Names: r.addedNames(), Rows: r.rows(ctx)}
	switch format := r.shape.Format; {
	case format == sheet.XLSX && layout.Format == format && !r.options.Failed:
		original, err := openStoredWorkbook(ctx, r.db, r.job.ID)
		if err != nil {
			return err
		}
		if original.size == 0 { // An erasure has removed the workbook, so the result is made of the stored rows.
			return extension.Write(sheet.NewWriter(w, r.shape))
		}
		return extension.WriteWorkbook(w, original, original.size, layout.Sheet)
	case format == sheet.JSONL && layout.Format == format:
		return extension.WriteObjects(w, r.shape)
	case format == sheet.CSV || format == sheet.TSV:
		text := sheet.NewText(w, r.shape)
		text.Verbatim = r.options.Verbatim
		return extension.Write(text)
	default:
		return extension.Write(sheet.NewWriter(w, r.shape))
	}
}

// wantedCells returns those of the added cells that the result has columns for. The error comes last, so the other
// columns have the same positions whether or not any row has failed.
func (r *resultWriter) wantedCells(shortURL, clicks, firstClick, errorText any) []any {
	cells := []any{shortURL}
	if r.options.Clicks {
		cells = append(cells, clicks, firstClick)
	}
	if r.job.Failed > 0 || r.job.State != bulk.StateDone {
		cells = append(cells, errorText)
	}
	return cells
}

// addedNames returns the names of the added columns. The names are in the language of the file's header, and get a
// prefix if the header already has them.
func (r *resultWriter) addedNames() []any {
	header := r.job.Layout.Header
	isHan := func(c rune) bool { return unicode.Is(unicode.Han, c) }
	names := r.wantedCells("short_url", "clicks", "first_click", "error")
	if r.job.Layout.Format != sheet.JSONL && strings.ContainsFunc(strings.Join(header, ""), isHan) {
		names = r.wantedCells("短链接", "点击次数", "首次点击", "错误")
	}
	for i := range names {
		name := names[i].(string)
		clashes := func(column string) bool { return strings.EqualFold(strings.TrimSpace(column), name) }
		for slices.ContainsFunc(header, clashes) {
			name = "edgelink_" + name
		}
		names[i] = name
	}
	return names
}

// generatedHeader returns a header to put before the rows, or nil if the file's own header is sufficient. JSON Lines
// needs a distinct key for each column, and a plain list has no header.
func (r *resultWriter) generatedHeader() (cells []string) {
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

// rows yields the rows of the result, and reads one part at a time. An error is the last item.
func (r *resultWriter) rows(ctx context.Context) iter.Seq2[sheet.Extended, error] {
	return func(yield func(sheet.Extended, error) bool) {
		layout := r.job.Layout
		header := r.generatedHeader()
		if header != nil && !yield(sheet.Extended{Row: sheet.Row{Cells: header}, Added: r.addedNames()}, nil) {
			return
		}
		onlyData := r.options.Failed || header != nil && r.shape.Format == sheet.JSONL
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
					out.Added = r.wantedCells(nil, nil, nil, "the import was stopped before this row")
					wanted = true
				case layout.IsData(row.Row):
					out.Added = r.outcomeCells(row.outcome, totals)
					wanted = !r.options.Failed || row.Code != ""
				case row.Line == layout.HeaderLine && header == nil:
					out.Added = r.addedNames()
					wanted = true
				}
				if wanted && !yield(out, nil) {
					return
				}
			}
		}
	}
}

// readPart returns the rows of a part and, if clicks are wanted, the totals of their links.
func (r *resultWriter) readPart(ctx context.Context, part int) ([]storedRow, linktotals.Totals, error) {
	rows, err := readRows(ctx, r.db, r.job.ID, part)
	if err != nil || !r.options.Clicks {
		return rows, nil, err
	}
	var ids []int64
	for _, row := range rows {
		ids = append(ids, linkIDs(row.outcome)...)
	}
	totals, err := linktotals.Read(ctx, r.db, ids)
	return rows, totals, err
}

// outcomeCells returns the added cells of a row that the import has processed.
func (r *resultWriter) outcomeCells(o outcome, totals linktotals.Totals) []any {
	if len(o.Links) == 0 {
		return r.wantedCells(nil, nil, nil, o.Detail)
	}
	var shortURLs []string
	for _, l := range o.Links {
		if d, exists := r.domains.ByID(l.Key.Domain); exists {
			shortURLs = append(shortURLs, d.ShortURL(l.Key.Code))
		}
	}
	sum := totals.Sum(linkIDs(o))
	return r.wantedCells(strings.Join(shortURLs, " "), sum.Clicks, r.timeCell(sum.First), o.Detail)
}

// timeCell returns the cell for a Unix time in milliseconds, in the workspace's time zone. Zero gives an empty cell.
func (r *resultWriter) timeCell(millis int64) any {
	if millis == 0 {
		return nil
	}
	t := time.UnixMilli(millis).In(r.zone)
	if r.shape.Format == sheet.JSONL {
		return t
	}
	return t.Format(time.DateTime)
}
