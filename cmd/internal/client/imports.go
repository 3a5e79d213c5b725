package client

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
)

type imports struct {
	List   listImports  `cmd:"" default:"withargs" help:"List the newest imports."`
	Show   showImport   `cmd:"" help:"Show an import, and what share of its rows was clicked."`
	Result importResult `cmd:"" help:"Download an import's sheet, with each row's link, clicks and first click."`
	Cancel cancelImport `cmd:"" help:"Stop an import. The links that it has already made are kept."`
	Delete deleteImport `cmd:"" help:"Delete an import, or all imports with a name, and the uploaded file. The links are kept."`
}

type jobListFlags struct {
	Limit string `default:"50" help:"The maximum number of jobs to list."`
	apiClient
}

func (c jobListFlags) print(ctx context.Context, collection string, columns ...string) error {
	columns = slices.Concat([]string{"id", "created_at", "state", "total", "done", "failed"}, columns, []string{"name"})
	r := get(apiPath(collection), map[string]string{"limit": c.Limit})
	return c.callAndPrint(ctx, r, tablePrinter("jobs", columns...))
}

type listImports struct{ jobListFlags }

func (c *listImports) Run(ctx context.Context) error {
	return c.print(ctx, "imports", "dry_run", "tags")
}

// importArg is the argument of a command that acts on an import.
type importArg struct {
	Import string `arg:"" help:"The import's id, or a file name, which selects the newest import of that file."`
	apiClient
}

// matchingIDs returns the ids of the imports that the argument names, newest first, with dry runs last.
func (c importArg) matchingIDs(ctx context.Context) (ids []string, _ error) {
	if _, err := strconv.ParseUint(c.Import, 10, 64); err == nil {
		return []string{c.Import}, nil
	}
	var named struct{ Jobs []job }
	name := filepath.Base(c.Import)
	r := get("/imports", map[string]string{"name": name, "limit": "1000"})
	if err := c.call(ctx, r, &named); err != nil {
		return nil, err
	}
	for _, dry := range []bool{false, true} {
		for _, j := range named.Jobs {
			if j.DryRun == dry {
				ids = append(ids, j.ID)
			}
		}
	}
	if ids == nil {
		notFound := problem.New(http.StatusNotFound, "job_not_found", "no import is of a file named %q", name)
		return nil, c.problemError(notFound)
	}
	return ids, nil
}

func (c importArg) find(ctx context.Context) (job, error) {
	ids, err := c.matchingIDs(ctx)
	if err != nil {
		return job{}, err
	}
	return c.callJob(ctx, get(apiPath("imports", ids[0]), nil))
}

// printClickRate prints the share of an import's rows that were clicked. With --json, the output includes the job.
func (s apiClient) printClickRate(ctx context.Context, j job, to *os.File) error {
	var (
		raw  json.RawMessage
		rate struct {
			Rows, Clicked, Clicks int
			Share                 float64
		}
	)
	if err := s.call(ctx, get(apiPath("imports", j.ID, "clicks"), nil), &raw, &rate); err != nil {
		return err
	}
	text := fmt.Sprintf("Clicked: %d of %s (%.1f%%), %s in all", rate.Clicked, plural(rate.Rows, "row"), 100*rate.Share,
		plural(rate.Clicks, "click"))
	if s.JSON {
		text = string(plainjson.Encode(fields{"import": j.raw, "clicks": raw}))
	}
	_, err := fmt.Fprintln(to, text)
	return err
}

type showImport struct{ importArg }

func (c *showImport) Run(ctx context.Context) error {
	j, err := c.find(ctx)
	if err != nil {
		return err
	}
	if !c.JSON {
		fmt.Printf("Import %s of %s is %s. %s\n", j.ID, escapeControls(cmp.Or(j.Name, "standard input")), j.State,
			j.failure())
		j.printLayout(os.Stdout)
		j.printSummary(os.Stdout)
	}
	return c.printClickRate(ctx, j, os.Stdout)
}

type resultFlags struct {
	Output   string `short:"o" placeholder:"FILE" predictor:"file" help:"The file to write, or - for standard output. The default is NAME-links.EXT in the current folder."`
	Format   string `enum:",csv,tsv,xlsx,jsonl" default:"" help:"csv, tsv, xlsx or jsonl. The default is the extension of -o, or else the imported file's format."`
	Clicks   bool   `default:"true" negatable:"" help:"Add each row's clicks and first click."`
	Failed   bool   `help:"Include only the rows that were not imported."`
	Verbatim bool   `help:"Do not put an apostrophe before cells such as =1+1 in CSV. Use this only if no spreadsheet will open the file."`
}

func (f resultFlags) download(ctx context.Context, s apiClient, j job) error {
	format := f.Format
	if filepath.Ext(f.Output) != filepath.Ext(j.Name) { // The same extension keeps the format, as for a .csv with tabs.
		format = cmp.Or(format, formatOf(f.Output, "csv", "tsv", "xlsx", "jsonl"))
	}
	if err := refuseTerminal(f.Output, cmp.Or(format, j.Layout.Format)); err != nil {
		return err
	}
	return s.download(ctx, get(apiPath("imports", j.ID, "result"), map[string]string{
		"format":   format,
		"clicks":   strconv.FormatBool(f.Clicks),
		"failed":   strconv.FormatBool(f.Failed),
		"verbatim": strconv.FormatBool(f.Verbatim),
	}), f.Output)
}

type importResult struct {
	resultFlags
	importArg
}

func (c *importResult) Run(ctx context.Context) error {
	j, err := c.find(ctx)
	if err != nil {
		return err
	}
	named := j
	named.Layout.Format = cmp.Or(c.Format, j.Layout.Format)
	if c.Failed { // The failed rows must not overwrite the file of the whole sheet.
		named.Name = "failed-" + cmp.Or(j.Name, "import")
	}
	c.Output = cmp.Or(c.Output, named.resultName())
	if err := c.resultFlags.download(ctx, c.apiClient, j); err != nil {
		return err
	}
	if c.Output == stdio {
		return c.printClickRate(ctx, j, os.Stderr)
	}
	if !c.JSON {
		fmt.Println("Wrote", c.Output)
	}
	return c.printClickRate(ctx, j, os.Stdout)
}

var jobStateLine = linePrinter("id", "state")

type cancelImport struct{ importArg }

func (c *cancelImport) Run(ctx context.Context) error {
	j, err := c.find(ctx)
	if err != nil {
		return err
	}
	return c.callAndPrint(ctx, post(apiPath("imports", j.ID, "cancel"), nil), jobStateLine)
}

type deleteImport struct{ importArg }

func (c *deleteImport) Run(ctx context.Context) error {
	ids, err := c.matchingIDs(ctx)
	if err != nil {
		return err
	}
	for _, id := range ids {
		err := c.callAndPrint(ctx, del(apiPath("imports", id)), func(object) { fmt.Println(id, "deleted") })
		if err != nil {
			return err
		}
	}
	return nil
}
