package console

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/columns"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/imports"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
	"github.com/edgelink/edgelink/internal/problem"
)

// An importOutcome is the result of a button of the import form. The server does not keep the file between buttons, so
// the browser uploads it again for each.
type importOutcome struct {
	Preview *filePreview
	// DryRun is the finished job of a dry run.
	DryRun *bulk.Job
}

// A filePreview shows how the start of a file is understood.
type filePreview struct {
	columns.Glimpse
	Table []previewColumn
	// ColumnProblem says why the columns could not be detected.
	ColumnProblem string
	// Headers lists the lines that the user can choose as the header.
	Headers []choice
	// Detected lists the column hints that were detected without the user's help.
	Detected []string
}

// A previewColumn is one column of a preview. The value of each choice is a column hint, as in [columns.Hints].
type previewColumn struct {
	Letter, Name string
	Cells        []string
	Choices      []choice
	Chosen       string
}

func (r *request) importsPage() error {
	jobs, err := r.BulkJobs.List(r.ctx, r.actor, bulk.Import, "", pageSize)
	if err != nil {
		return err
	}
	domains, err := r.domainChoices()
	if err != nil {
		return err
	}
	// The default domain needs a value of its own here, and its readable name is accepted as one.
	domains[0].Value = domains[0].Label
	domains = slices.Insert(domains, 0, choice{Value: "", Label: r.t("As in the file, or the default")})
	return r.render("imports", struct {
		Jobs    []bulk.Job
		Domains []choice
	}{Jobs: jobs, Domains: domains})
}

func (r *request) readUpload() (u imports.Upload, err error) {
	if err := r.needFile(); err != nil {
		return u, err
	}
	settings := pick(r.form, "domain", "codes", "expires_at", "overwrite", "new")
	u.Settings, err = bind[bulk.Settings](settings)
	if err != nil {
		return u, err
	}
	u.Hints, err = bind[columns.Hints](pick(r.form, "format", "encoding", "sheet", "header_line", "date_order"))
	if !slices.Contains([]string{"", "dmy", "mdy", "ymd"}, u.DateOrder) {
		err = problem.Invalid("date_order", "request_invalid", "the order of a date is dmy, mdy or ymd")
	}
	form := r.reader(r.form)
	u.Name = cmp.Or(form.text("name"), r.file.FileName())
	u.Body = r.file
	u.Tags = form.list("tags")
	u.Columns = nonEmpty(slices.Clone(r.form["column"]))
	return u, err
}

// importFile previews, dry-runs or starts an import. It passes on the HTTP request's own context, because a slow upload
// may outlast any deadline.
func (r *request) importFile() error {
	u, err := r.readUpload()
	if err != nil {
		return err
	}
	button := r.form.Get("step")
	switch button {
	case "look":
		u.Columns = nil
		return r.previewImport(u)
	case "hint":
		return r.previewImport(u)
	default:
		u.DryRun = button == "try"
	}
	if u.Columns, err = columnHints(u.Columns, r.form["understood"]); err != nil {
		return err
	}
	job, err := r.Importer.Start(r.http.Context(), r.actor, u)
	if err != nil {
		return err
	}
	if u.DryRun {
		r.outcome = importOutcome{DryRun: &job}
		return nil
	}
	return r.redirectInWorkspace("/imports/%d", job.ID)
}

// columnHints returns no hints if the user has kept the detected columns. Otherwise it returns a hint for every field,
// so that the import uses exactly the columns that the form shows.
func columnHints(chosen, detected []string) ([]string, error) {
	if slices.Equal(chosen, detected) {
		return nil, nil
	}
	unused := columns.Fields()
	for _, hint := range chosen {
		field, _, _ := strings.Cut(hint, "=")
		index := slices.Index(unused, field)
		if index < 0 {
			return nil, problem.Invalid("column", "column_twice", "two columns are chosen for %.40s", field)
		}
		unused = slices.Delete(unused, index, index+1)
	}
	for _, field := range unused {
		chosen = append(chosen, field+"=")
	}
	return chosen, nil
}

func (r *request) previewImport(u imports.Upload) error {
	seen, err := r.Importer.Preview(r.http.Context(), r.actor, u)
	if err != nil {
		return err
	}
	g := &filePreview{Glimpse: seen, Headers: r.headerChoices(seen)}
	p, ok := errors.AsType[*problem.Problem](seen.Problem)
	if ok && p.Field == "column" {
		g.ColumnProblem = r.sentence(p.Detail)
		seen.Problem = nil
	}
	for i := range seen.Width {
		c := r.previewColumn(seen, i)
		g.Table = append(g.Table, c)
		if c.Chosen != "" && u.Columns == nil {
			g.Detected = append(g.Detected, c.Chosen)
		}
	}
	g.restoreChoices(r.form["column"], r.form["understood"])
	r.outcome = importOutcome{Preview: g}
	return seen.Problem
}

func (r *request) headerChoices(g columns.Glimpse) []choice {
	all := []choice{{Value: "", Label: r.t("Find it")}, {Value: columns.NoHeader, Label: r.t("The file has none")}}
	for _, row := range g.Start {
		cells := fmt.Sprintf("%.60s", strings.Join(row.Cells[:min(len(row.Cells), 10)], " · "))
		all = append(all, choice{Value: strconv.Itoa(row.Line), Label: r.t("Line %d: %s", row.Line, cells)})
	}
	return all
}

// restoreChoices selects the user's own choices again, if the file still has the columns that they were made for.
func (g *filePreview) restoreChoices(chosen, detected []string) {
	if len(chosen) != len(g.Table) || slices.Equal(nonEmpty(slices.Clone(chosen)), detected) {
		return
	}
	for i, value := range chosen {
		if value != "" && !slices.ContainsFunc(g.Table[i].Choices, func(c choice) bool { return c.Value == value }) {
			return
		}
	}
	for i, value := range chosen {
		if value != "" || len(detected) > 0 {
			g.Table[i].Chosen = value
		}
	}
}

func (r *request) previewColumn(g columns.Glimpse, i int) previewColumn {
	c := previewColumn{Letter: sheet.ColumnName(i), Name: sheet.Row{Cells: g.Header}.Cell(i)}
	for _, row := range g.Rows {
		c.Cells = append(c.Cells, fmt.Sprintf("%.200s", row.Cell(i)))
	}
	ref := g.Ref(i)
	for _, field := range columns.Fields() {
		c.Choices = append(c.Choices, choice{Value: field + "=" + ref, Label: r.name("field", field)})
	}
	for _, known := range g.Columns {
		if known.Index == i {
			c.Chosen = known.Field + "=" + ref
		}
	}
	return c
}
