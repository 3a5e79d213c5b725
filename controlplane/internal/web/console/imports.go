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

// An importing is what the form has come to. The file stays in the browser, which sends
// it again for each button.
type importing struct {
	Glimpse *glimpse
	// Trial is a dry run.
	Trial *bulk.Job
}

type glimpse struct {
	columns.Glimpse
	Table []column
	// Flaw is why the columns could not be told.
	Flaw string
	// Headers is the choices of the line that names the columns.
	Headers []choice
	// Understood is the choices, if the file has made them by itself.
	Understood []string
}

// A column has the choices of what it stands for, each as in [columns.Hints].
type column struct {
	Letter, Name string
	Cells        []string
	Choices      []choice
	Chosen       string
}

func (v *visit) importsPage() error {
	jobs, err := v.BulkJobs.List(v.ctx, v.actor, bulk.Import, "", pageSize)
	domains, domainsErr := v.domainChoices()
	if err = cmp.Or(err, domainsErr); err != nil {
		return err
	}
	domains[0].Value = domains[0].Label // A domain is known by its readable name too.
	return v.render("imports", struct {
		Jobs    []bulk.Job
		Domains []choice
	}{jobs, slices.Insert(domains, 0, choice{"", v.t("As in the file, or the default")})})
}

func (v *visit) upload() (u imports.Upload, err error) {
	if err := v.needFile(); err != nil {
		return u, err
	}
	if u.Settings, err = bind[bulk.Settings](
		only(v.form, "domain", "codes", "expires_at", "overwrite", "new"),
	); err != nil {
		return u, err
	}
	u.Hints, err = bind[columns.Hints](only(v.form, "format", "encoding", "sheet", "header_line", "date_order"))
	if !slices.Contains([]string{"", "dmy", "mdy", "ymd"}, u.DateOrder) {
		err = problem.Invalid("date_order", "request_invalid", "the order of a date is dmy, mdy or ymd")
	}
	form := v.read(v.form)
	u.Name = cmp.Or(form.text("name"), v.file.FileName())
	u.Body = v.file
	u.Tags = form.list("tags")
	u.Columns = filled(slices.Clone(v.form["column"]))
	return u, err
}

// importFile uses the request's own context, as a slow upload may outlast any deadline.
func (v *visit) importFile() error {
	u, err := v.upload()
	if err != nil {
		return err
	}
	switch button := v.form.Get("step"); button {
	case "look":
		u.Columns = nil
		return v.glance(u)
	case "hint":
		return v.glance(u)
	default:
		u.DryRun = button == "try"
	}
	if u.Columns, err = corrections(u.Columns, v.form["understood"]); err != nil {
		return err
	}
	job, err := v.Importer.Start(v.r.Context(), v.actor, u)
	if err != nil || u.DryRun {
		if err == nil {
			v.outcome = importing{Trial: &job}
		}
		return err
	}
	return v.goTo("/imports/%d", job.ID)
}

// corrections returns no hints if the user has changed no column, and else those that
// make the columns just as the form shows them.
func corrections(chosen, understood []string) ([]string, error) {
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

func (v *visit) glance(u imports.Upload) error {
	seen, err := v.Importer.Preview(v.r.Context(), v.actor, u)
	if err != nil {
		return err
	}
	g := &glimpse{Glimpse: seen, Headers: v.headerChoices(seen)}
	if p, ok := errors.AsType[*problem.Problem](seen.Problem); ok && p.Field == "column" {
		g.Flaw = v.sentence(p.Detail)
		seen.Problem = nil
	}
	for i := range seen.Width {
		c := v.column(seen, i)
		g.Table = append(g.Table, c)
		if c.Chosen != "" && u.Columns == nil {
			g.Understood = append(g.Understood, c.Chosen)
		}
	}
	g.keep(v.form["column"], v.form["understood"])
	v.outcome = importing{Glimpse: g}
	return seen.Problem
}

func (v *visit) headerChoices(g columns.Glimpse) []choice {
	all := []choice{{"", v.t("Find it")}, {columns.NoHeader, v.t("The file has none")}}
	for _, row := range g.Start {
		cells := fmt.Sprintf("%.60s", strings.Join(row.Cells[:min(len(row.Cells), 10)], " · "))
		all = append(all, choice{strconv.Itoa(row.Line), v.t("Line %d: %s", row.Line, cells)})
	}
	return all
}

// keep brings back the user's corrections, if the columns are still the ones that they were made for.
func (g *glimpse) keep(chosen, understood []string) {
	if len(chosen) != len(g.Table) || slices.Equal(filled(slices.Clone(chosen)), understood) {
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

func (v *visit) column(g columns.Glimpse, i int) column {
	c := column{Letter: sheet.ColumnName(i), Name: sheet.Row{Cells: g.Header}.Cell(i)}
	for _, row := range g.Rows {
		c.Cells = append(c.Cells, fmt.Sprintf("%.200s", row.Cell(i)))
	}
	ref := g.Ref(i)
	for _, field := range columns.Fields() {
		c.Choices = append(c.Choices, choice{field + "=" + ref, v.name("field", field)})
	}
	for _, known := range g.Columns {
		if known.Index == i {
			c.Chosen = known.Field + "=" + ref
		}
	}
	return c
}
