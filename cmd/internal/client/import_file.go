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

type importFile struct {
	File      string   `arg:"" predictor:"file" help:"CSV, TSV, xlsx, JSON Lines or a list of URLs; - for standard input."`
	Output    string   `short:"o" placeholder:"FILE" predictor:"file" help:"The file for the sheet with its short links, or - for standard output. The default is NAME-links.EXT in the current folder."`
	Tag       []string `sep:"none" help:"A tag to add to each link. The flag may be repeated."`
	Expires   string   `placeholder:"WHEN" help:"The expiry of rows that have none: a date or a time in the workspace's time zone, or a span such as 30d."`
	Domain    string   `placeholder:"HOST" help:"The short domain of all links, which overrides any domain in the file."`
	Codes     string   `enum:",random,domain" default:"" placeholder:"KIND" help:"How to generate codes for rows that have none: random (the default) makes unguessable codes of at least ten characters; domain uses the domain's own strategy."`
	DryRun    bool     `short:"n" help:"Only report what would happen."`
	Overwrite bool     `help:"Edit the link that has a row's code, or that the row got in an earlier import."`
	New       bool     `help:"Make fresh links, even if the file has been imported before."`
	Name      string   `help:"The import's name, which defaults to the file's name. Equal rows in two imports with the same name get the same links."`
	Verbatim  bool     `help:"Do not put an apostrophe before cells such as =1+1 in a CSV result. Use this only if no spreadsheet will open the result."`

	Column     []string `group:"Reading" sep:"none" placeholder:"FIELD=COLUMN" help:"Read a field such as url, code, title or tags from the column with this name or letter. FIELD= ignores the field."`
	HeaderLine string   `group:"Reading" placeholder:"LINE" help:"The number of the line that names the columns, or none. By default it is detected."`
	DateOrder  string   `group:"Reading" enum:",dmy,mdy,ymd" default:"" help:"dmy, mdy or ymd, for dates such as 03/04/2025."`
	Encoding   string   `group:"Reading" placeholder:"NAME" help:"The file's encoding, if it is not UTF-8. Chinese Excel saves gb18030."`
	Sheet      string   `group:"Reading" placeholder:"NAME" help:"The sheet of a workbook to read. The default is the first sheet that has links."`
	Format     string   `group:"Reading" enum:",csv,tsv,xlsx,jsonl,list" default:"" help:"csv, tsv, xlsx, jsonl or list. By default the format is detected."`
	apiClient
}

func (c *importFile) Run(ctx context.Context) error {
	j, err := c.send(ctx)
	if err != nil {
		return err
	}
	out := os.Stdout
	if c.Output == stdio {
		out = os.Stderr
	}
	if !c.JSON {
		j.printLayout(out)
	}
	j, err = c.waitForJob(ctx, "imports", j)
	if err != nil {
		return err
	}
	if c.Output == "" && !c.DryRun {
		c.Output = j.resultName()
	}
	if c.JSON {
		_, _ = out.Write(append(j.raw, '\n'))
	} else {
		j.printSummary(out)
	}
	if c.Output != "" && ctx.Err() == nil {
		result := resultFlags{Output: c.Output, Verbatim: c.Verbatim}
		if err := result.download(ctx, c.apiClient, j); err != nil {
			return fmt.Errorf("%w; the import itself has ended, and its sheet is at: edgelink imports result %s", err,
				j.ID)
		}
		if !c.JSON && c.Output != stdio {
			_, _ = fmt.Fprintf(out, "Wrote %s. For its clicks later: edgelink imports result %s\n", c.Output, j.ID)
		}
	}
	return j.err("row")
}

// send uploads the file, and returns the import job that the server has started.
func (c *importFile) send(ctx context.Context) (job, error) {
	file, err := openFile(c.File)
	if err != nil {
		return job{}, err
	}
	defer file.Close()
	size := int64(unknownSize)
	info, err := file.Stat()
	if err != nil {
		return job{}, err
	}
	out, _ := os.Stat(c.Output) // The output file need not exist.
	switch {
	case out != nil && info.Mode().IsRegular() && os.SameFile(info, out):
		return job{}, usageErrorf("the result would replace the file itself; name another with -o")
	case info.Mode().IsRegular() && c.File != stdio: // A pipe has no size, and no meaningful name.
		size = info.Size()
		c.Name = cmp.Or(c.Name, filepath.Base(c.File))
	}
	bar := newProgressBar(cmp.Or(size, unknownSize), "Sending", progressbar.OptionShowBytes(true))
	defer func() { _ = bar.Finish() }()
	return c.callJob(ctx, request{
		method:   http.MethodPost,
		path:     "/imports",
		file:     &upload{Reader: io.TeeReader(file, bar), size: size},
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
			"dry_run":     strconv.FormatBool(c.DryRun),
			"overwrite":   strconv.FormatBool(c.Overwrite),
			"new":         strconv.FormatBool(c.New),
		},
	})
}

// A layout describes the format and the columns that the server found in an imported file.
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

// printLayout prints how the server has interpreted the imported file.
func (j job) printLayout(w io.Writer) {
	l := j.Layout
	var columns []string
	for _, c := range l.Columns {
		columns = append(columns, c.Field+"="+cmp.Or(c.Name, strconv.Itoa(c.Index+1)))
	}
	printLine := func(label, value string) {
		if value != "" {
			_, _ = fmt.Fprintf(w, "%-11s %s\n", label+":", escapeControls(value))
		}
	}
	format := strings.TrimSpace(l.Source + " " + l.Format)
	printLine("File", fmt.Sprintf("%s, %s from line %d", format, plural(j.Total, "row"), l.FirstLine))
	printLine("Sheet", l.Sheet)
	printLine("Not read", strings.Join(l.OtherSheets, ", "))
	printLine("Columns", strings.Join(columns, ", "))
	printLine("Not used", strings.Join(l.Ignored, ", "))
	printLine("New domain", strings.Join(j.AddedDomains, ", "))
	if j.Repeats != "" {
		_, _ = fmt.Fprintf(
			w,
			"Rows equal to those of the import %s keep their links as they are; --overwrite edits those, and --new makes fresh ones.\n",
			j.Repeats,
		)
	}
}

func (j job) printSummary(w *os.File) {
	printProblems(os.Stderr, j.Problems, j.Failed)
	j.printWarnings()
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
