package client

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"

	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
)

type imports struct {
	List   listImports  `cmd:"" default:"withargs" help:"List the newest imports."`
	Show   showImport   `cmd:"" help:"Show an import, and what share of its rows was clicked."`
	Result importResult `cmd:"" help:"Get an import's sheet, with each row's link, clicks and first click."`
	Cancel cancelImport `cmd:"" help:"Stop an import. Its links so far stay."`
	Delete deleteImport `cmd:"" help:"Remove an import, or all of a name, with its file from the server. Its links stay."`
}

type jobList struct {
	Limit string `default:"50" help:"The most to list."`
	server
}

func (c jobList) print(ctx context.Context, collection string, columns ...string) error {
	return c.do(
		ctx,
		get(at(collection), map[string]string{"limit": c.Limit}),
		table(
			"jobs",
			append(append([]string{"id", "created_at", "state", "total", "done", "failed"}, columns...), "name")...),
	)
}

type listImports struct{ jobList }

func (c *listImports) Run(ctx context.Context) error {
	return c.print(ctx, "imports", "dry_run", "tags")
}

// oneImport is a command about an import.
type oneImport struct {
	Import string `arg:"" help:"Its id, or the name of its file for the newest of that."`
	server
}

// all returns the ids that the argument stands for: the newest first, and dry runs last.
func (c oneImport) all(ctx context.Context) (ids []string, _ error) {
	if _, err := strconv.ParseUint(c.Import, 10, 64); err == nil {
		return []string{c.Import}, nil
	}
	var named struct{ Jobs []job }
	if err := c.call(
		ctx,
		get("/imports", map[string]string{"name": filepath.Base(c.Import), "limit": "1000"}),
		&named,
	); err != nil {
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
		return nil, c.refusal(
			problem.New(
				http.StatusNotFound,
				"job_not_found",
				"no import is of a file named %q",
				filepath.Base(c.Import),
			),
		)
	}
	return ids, nil
}

func (c oneImport) find(ctx context.Context) (job, error) {
	ids, err := c.all(ctx)
	if err != nil {
		return job{}, err
	}
	return c.job(ctx, get(at("imports", ids[0]), nil))
}

// printReach prints the share of an import's rows that was clicked, for programs with the job.
func (s server) printReach(ctx context.Context, j job, to *os.File) error {
	var (
		raw   json.RawMessage
		reach struct {
			Rows, Clicked, Clicks int
			Share                 float64
		}
	)
	if err := s.call(ctx, get(at("imports", j.ID, "clicks"), nil), &raw, &reach); err != nil {
		return err
	}
	text := fmt.Sprintf(
		"Clicked: %d of %s (%.1f%%), %s in all",
		reach.Clicked,
		plural(reach.Rows, "row"),
		100*reach.Share,
		plural(reach.Clicks, "click"),
	)
	if s.JSON {
		text = string(plainjson.Encode(fields{"import": j.raw, "clicks": raw}))
	}
	_, err := fmt.Fprintln(to, text)
	return err
}

type showImport struct{ oneImport }

func (c *showImport) Run(ctx context.Context) error {
	j, err := c.find(ctx)
	if err != nil {
		return err
	}
	if !c.JSON {
		fmt.Printf(
			"Import %s of %s is %s. %s\n",
			j.ID,
			oneLine(cmp.Or(j.Name, "standard input")),
			j.State,
			oneLine(j.Error),
		)
		j.describe(os.Stdout)
		j.summarise(os.Stdout)
	}
	return c.printReach(ctx, j, os.Stdout)
}

type resultFlags struct {
	Output   string `short:"o" placeholder:"FILE" predictor:"file" help:"Where to write it; - for standard output. Without it, NAME-links.EXT in this folder."`
	Format   string `enum:",csv,tsv,xlsx,jsonl" default:"" help:"csv, tsv, xlsx or jsonl. Without it, the extension of -o, or else as the file was."`
	Clicks   bool   `default:"true" negatable:"" help:"Add each row's clicks and first click."`
	Failed   bool   `help:"Only the rows that did not go in."`
	Verbatim bool   `help:"For CSV that no spreadsheet will open: put no apostrophe before a cell such as =1+1."`
}

func (f resultFlags) download(ctx context.Context, s server, j job) error {
	format := f.Format
	if filepath.Ext(f.Output) != filepath.Ext(j.Name) { // a .csv with tabs keeps them
		format = cmp.Or(format, formatOf(f.Output, "csv", "tsv", "xlsx", "jsonl"))
	}
	if err := refuseTerminal(f.Output, cmp.Or(format, j.Layout.Format)); err != nil {
		return err
	}
	return s.download(ctx, get(at("imports", j.ID, "result"), map[string]string{
		"format":   format,
		"clicks":   strconv.FormatBool(f.Clicks),
		"failed":   strconv.FormatBool(f.Failed),
		"verbatim": strconv.FormatBool(f.Verbatim),
	}), f.Output)
}

type importResult struct {
	resultFlags
	oneImport
}

func (c *importResult) Run(ctx context.Context) error {
	j, err := c.find(ctx)
	if err != nil {
		return err
	}
	named := j
	named.Layout.Format = cmp.Or(c.Format, j.Layout.Format)
	if c.Failed { // it must not replace the whole sheet
		named.Name = "failed-" + cmp.Or(j.Name, "import")
	}
	c.Output = cmp.Or(c.Output, named.resultName())
	if err := c.resultFlags.download(ctx, c.server, j); err != nil {
		return err
	}
	if c.Output == stdio {
		return c.printReach(ctx, j, os.Stderr)
	} else if !c.JSON {
		fmt.Println("Wrote", c.Output)
	}
	return c.printReach(ctx, j, os.Stdout)
}

var jobState = line("id", "state")

type cancelImport struct{ oneImport }

func (c *cancelImport) Run(ctx context.Context) error {
	j, err := c.find(ctx)
	if err != nil {
		return err
	}
	return c.do(ctx, post(at("imports", j.ID, "cancel"), nil), jobState)
}

type deleteImport struct{ oneImport }

func (c *deleteImport) Run(ctx context.Context) error {
	ids, err := c.all(ctx)
	for _, id := range ids {
		if err == nil {
			err = c.do(
				ctx,
				request{method: http.MethodDelete, path: at("imports", id)},
				func(object) { fmt.Println(id, "deleted") },
			)
		}
	}
	return err
}
