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

// An importOutcome is what the form has come to. The file stays in the browser, which sends
// it again for each button.
type importOutcome struct {
	Preview *filePreview
	// DryRun is a dry run.
	DryRun *bulk.Job
}

type filePreview struct {
	columns.Glimpse
	Table []previewColumn
	// ColumnProblem is why the columns could not be told.
	ColumnProblem string
	// Headers is the choices of the line that names the columns.
	Headers []choice
	// Detected is the choices, if the file has made them by itself.
	Detected []string
}

// A previewColumn has the choices of what it stands for, each as in [columns.Hints].
type previewColumn struct {
	Letter, Name string
	Cells        []string
	Choices      []choice
	Chosen       string
}

func (r *request) importsPage() error {
	jobs, err := r.BulkJobs.List(r.ctx, r.actor, bulk.Import, "", pageSize)
	domains, domainsErr := r.domainChoices()
	if err = cmp.Or(err, domainsErr); err != nil {
		return err
	}
	domains[0].Value = domains[0].Label // A domain is known by its readable name too.
	return r.render("imports", struct {
		Jobs    []bulk.Job
		Domains []choice
	}{jobs, slices.Insert(domains, 0, choice{"", r.t("As in the file, or the default")})})
}

func (r *request) readUpload() (u imports.Upload, err error) {
	if err := r.needFile(); err != nil {
		return u, err
	}
	if u.Settings, err = bind[bulk.Settings](pick(r.form, "domain", "codes", "expires_at", "overwrite", "new")); err != nil {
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

// importFile uses the request's own context, as a slow upload may outlast any deadline.
func (r *request) importFile() error {
	u, err := r.readUpload()
	if err != nil {
		return err
	}
	switch button := r.form.Get("step"); button {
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
	if err != nil || u.DryRun {
		if err == nil {
			r.outcome = importOutcome{DryRun: &job}
		}
		return err
	}
	return r.redirectInWorkspace("/imports/%d", job.ID)
}

// columnHints returns no hints if the user has changed no column, and else those that
// make the columns just as the form shows them.
func columnHints(chosen, understood []string) ([]string, error) {
	if slices.Equal(chosen, understood) {
		return nil, nil
	}
	left := columns.Fields()
	for _, hint := range chosen {
		field, _, _ := strings.Cut(hint, "=")
		at := slices.Index(left, field)
		if at < 0 {
			return nil, problem.Invalid("column", "column_twice", "two columns are chosen for %.40s", field)
		}
		left = slices.Delete(left, at, at+1)
	}
	for _, field := range left {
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
	if p, ok := errors.AsType[*problem.Problem](seen.Problem); ok && p.Field == "column" {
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
	all := []choice{{"", r.t("Find it")}, {columns.NoHeader, r.t("The file has none")}}
	for _, row := range g.Start {
		cells := fmt.Sprintf("%.60s", strings.Join(row.Cells[:min(len(row.Cells), 10)], " · "))
		all = append(all, choice{strconv.Itoa(row.Line), r.t("Line %d: %s", row.Line, cells)})
	}
	return all
}

// restoreChoices brings back the user's corrections, if the columns are still the ones that they were made for.
func (g *filePreview) restoreChoices(chosen, understood []string) {
	if len(chosen) != len(g.Table) || slices.Equal(nonEmpty(slices.Clone(chosen)), understood) {
		return
	}
	for i, value := range chosen {
		if value != "" && !slices.ContainsFunc(g.Table[i].Choices, func(c choice) bool { return c.Value == value }) {
			return
		}
	}
	for i, value := range chosen {
		if value != "" || len(understood) > 0 {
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
		c.Choices = append(c.Choices, choice{field + "=" + ref, r.name("field", field)})
	}
	for _, known := range g.Columns {
		if known.Index == i {
			c.Chosen = known.Field + "=" + ref
		}
	}
	return c
}
