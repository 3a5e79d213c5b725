package client

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/schollz/progressbar/v3"
)

// An upload is a body whose size is known, or else -1.
type upload struct {
	io.Reader
	size int64
}

type importFile struct {
	File      string   `arg:"" predictor:"file" help:"CSV, TSV, xlsx, JSON Lines or a list of URLs; - for standard input."`
	Output    string   `short:"o" placeholder:"FILE" predictor:"file" help:"Where the sheet with its links goes; - for standard output. Without it, NAME-links.EXT in this folder."`
	Tag       []string `sep:"none" help:"Added to each link. May be repeated."`
	Expires   string   `placeholder:"WHEN" help:"For the rows that have no expiry: a date or a time in the workspace's zone, or a span such as 30d."`
	Domain    string   `placeholder:"HOST" help:"The short domain of all links, in place of any in the file."`
	Codes     string   `enum:",random,domain" default:"" placeholder:"KIND" help:"For the rows that have no code: random (the default) makes codes of at least ten characters, which nobody can guess; domain uses the domain's own strategy."`
	DryRun    bool     `short:"n" help:"Only report what would happen."`
	Overwrite bool     `help:"Edit the link that has a row's code, or that the row got in an earlier import."`
	New       bool     `help:"Make fresh links, even if the file has been imported before."`
	Name      string   `help:"Stands for the file's name. Equal rows of two imports with one name get the same links."`
	Verbatim  bool     `help:"For a CSV result that no spreadsheet will open: put no apostrophe before a cell such as =1+1."`

	Column     []string `group:"Reading" sep:"none" placeholder:"FIELD=COLUMN" help:"Takes a column, by its name or letter, for a field such as url, code, title or tags. FIELD= leaves one out."`
	HeaderLine string   `group:"Reading" placeholder:"LINE" help:"The number of the line that names the columns, or none. Without it, the content tells."`
	DateOrder  string   `group:"Reading" enum:",dmy,mdy,ymd" default:"" help:"dmy, mdy or ymd, for dates such as 03/04/2025."`
	Encoding   string   `group:"Reading" placeholder:"NAME" help:"If it is not UTF-8: gb18030 for what Chinese Excel saves."`
	Sheet      string   `group:"Reading" placeholder:"NAME" help:"Of a workbook. Without it, the first that has links."`
	Format     string   `group:"Reading" enum:",csv,tsv,xlsx,jsonl,list" default:"" help:"csv, tsv, xlsx, jsonl or list. Without it, the content tells."`
	server
}

func (c *importFile) Run(ctx context.Context) error {
	j, err := c.send(ctx)
	if err != nil {
		return err
	}
	report := os.Stdout
	if c.Output == stdio {
		report = os.Stderr
	}
	if !c.JSON {
		j.describe(report)
	}
	if j, err = c.follow(ctx, "imports", j); err != nil {
		return err
	}
	if c.Output == "" && !c.DryRun {
		c.Output = j.resultName()
	}
	if c.JSON {
		_, _ = report.Write(append(j.raw, '\n'))
	} else {
		j.summarise(report)
	}
	if c.Output != "" && ctx.Err() == nil {
		wanted := resultFlags{Output: c.Output, Verbatim: c.Verbatim}
		if err := wanted.download(ctx, c.server, j); err != nil {
			return fmt.Errorf(
				"%w; the import itself has ended, and its sheet is at: edgelink imports result %s",
				err,
				j.ID,
			)
		}
		if !c.JSON && c.Output != stdio {
			_, _ = fmt.Fprintf(report, "Wrote %s. For its clicks later: edgelink imports result %s\n", c.Output, j.ID)
		}
	}
	return j.check("row")
}

func (c *importFile) send(ctx context.Context) (_ job, err error) {
	file, err := openFile(c.File)
	if err != nil {
		return job{}, err
	}
	defer file.Close()
	size := int64(-1)
	info, err := file.Stat()
	if err != nil {
		return job{}, err
	}
	switch out, _ := os.Stat(c.Output); {
	case out != nil && info.Mode().IsRegular() && os.SameFile(info, out):
		return job{}, usage("the result would replace the file itself; name another with -o")
	case info.Mode().IsRegular() && c.File != stdio: // the name of a pipe says nothing
		size = info.Size()
		c.Name = cmp.Or(c.Name, filepath.Base(c.File))
	}
	bar := newBar(cmp.Or(size, -1), "Sending", progressbar.OptionShowBytes(true))
	defer func() { _ = bar.Finish() }()
	return c.job(ctx, request{
		method:   http.MethodPost,
		path:     "/imports",
		file:     &upload{io.TeeReader(file, bar), size},
		repeated: url.Values{"tag": c.Tag, "column": c.Column},
		query: map[string]string{
			"name":        c.Name,
			"expires_at":  c.Expires,
			"domain":      c.Domain,
			"date_order":  c.DateOrder,
			"encoding":    c.Encoding,
			"sheet":       c.Sheet,
			"format":      c.Format,
			"codes":       c.Codes,
			"header_line": c.HeaderLine,
			"dry_run": strconv.FormatBool(
				c.DryRun,
			),
			"overwrite": strconv.FormatBool(c.Overwrite),
			"new":       strconv.FormatBool(c.New),
		},
	})
}

type layout struct {
	Format, Source, Sheet string
	OtherSheets           []string `json:"other_sheets"`
	FirstLine             int      `json:"first_line"`
	Columns               []struct {
		Field, Name string
		Index       int
	}
	Ignored []string
}

// describe says how the file has been understood.
func (j job) describe(w io.Writer) {
	l := j.Layout
	var columns []string
	for _, c := range l.Columns {
		columns = append(columns, c.Field+"="+cmp.Or(c.Name, strconv.Itoa(c.Index+1)))
	}
	for _, line := range [][2]string{
		{"File", fmt.Sprintf("%s, %s from line %d", strings.TrimSpace(l.Source+" "+l.Format), plural(j.Total, "row"), l.FirstLine)},
		{"Sheet", l.Sheet},
		{"Not read", strings.Join(l.OtherSheets, ", ")},
		{"Columns", strings.Join(columns, ", ")},
		{"Not used", strings.Join(l.Ignored, ", ")},
		{"New domain", strings.Join(j.AddedDomains, ", ")},
	} {
		if line[1] != "" {
			_, _ = fmt.Fprintf(w, "%-11s %s\n", line[0]+":", oneLine(line[1]))
		}
	}
	if j.Repeats != "" {
		_, _ = fmt.Fprintf(
			w,
			"Rows equal to those of the import %s keep their links as they are; --overwrite edits those, and --new makes fresh ones.\n",
			j.Repeats,
		)
	}
}

func (j job) summarise(w *os.File) {
	printProblems(os.Stderr, j.Problems, j.Failed)
	if j.Dead > 0 {
		_, _ = fmt.Fprintf(w, "Rows whose link is expired, used up or disabled: %d\n", j.Dead)
	}
	if !j.DryRun {
		_, _ = fmt.Fprintln(w, j.counts("row"))
		return
	}
	if w == os.Stdout {
		printSamples(j.raw)
	}
	_, _ = fmt.Fprintln(w, "A dry run, which changed nothing. It would give", j.counts("row"))
}

func (j job) resultName() string {
	name := filepath.Base(cmp.Or(j.Name, "import"))
	return strings.TrimSuffix(name, filepath.Ext(name)) + "-links." + strings.Replace(j.Layout.Format, "list", "csv", 1)
}
