package main

import (
	"bufio"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/xuri/excelize/v2"
	"golang.org/x/sync/errgroup"
)

// imports times the import, export and bulk commands, while hot links are being disabled.
func (b *bench) imports(ctx context.Context) error {
	const small = 100_000
	if err := errors.Join(b.checkDurable(ctx), b.warm(ctx, b.edges[0]), b.warm(ctx, b.edges[1])); err != nil {
		return err
	}
	fmt.Printf("\nImports, from the command's start until its sheet is written and both edges have confirmed\n")
	first, err := b.importSheet(ctx, "small.csv", small)
	if err != nil {
		return err
	}
	printFigure(fmt.Sprintf("%d rows of CSV", small), first.String(), "15 s", first.took <= 15*time.Second)
	large, err := b.importSheet(ctx, "large.csv", b.Links)
	if err != nil {
		return err
	}
	ratio := large.took.Seconds() / first.took.Seconds()
	printFigure(
		fmt.Sprintf("%d rows of CSV", b.Links),
		fmt.Sprintf("%.1f times that, %s", ratio, large),
		"12 times, under 300 MB",
		ratio <= 12 && large.peak < 300,
	)
	workbook, err := b.importSheet(ctx, "small.xlsx", small)
	if err != nil {
		return err
	}
	printFigure(fmt.Sprintf("%d rows of xlsx", small), workbook.String(), "15 s", workbook.took <= 15*time.Second)

	disables := slices.Concat(first.disables, large.disables, workbook.disables)
	for _, args := range [][]string{
		{"import", "large.csv", "--tag=large.csv"},
		{"imports", "result", "large.csv"},
		{"export", "--tag=large.csv", "-o", "export.jsonl"},
		{"export", "--tag=large.csv", "-o", "export.xlsx"},
		{"bulk", "replace", "example.com/campaigns/spring-sale", "example.com/sale", "--tag=small.csv", "--yes"},
		{"bulk", "delete", "--tag=small.xlsx", "--yes"},
	} {
		r, err := b.runCommand(ctx, args...)
		if err != nil {
			return err
		}
		fmt.Printf("  %v: %s\n", args, r)
		disables = append(disables, r.disables...)
	}
	printFigure(
		fmt.Sprintf("disable to confirmed meanwhile, %d times", len(disables)),
		formatLatencies(disables),
		"1 s",
		slices.Max(disables) < time.Second,
	)
	hot := 0
	for _, l := range b.links {
		r, err := b.edges[1].Visit(ctx, l.Code)
		if err != nil {
			return err
		}
		if r.Tier() == "hot" {
			hot++
		}
	}
	printFigure("links that are still hot", strconv.Itoa(hot), strconv.Itoa(hotLinks), hot == hotLinks)
	return nil
}

// A commandRun holds a command's duration, the control plane's peak memory in MB, and the times of the disables that
// ran beside it.
type commandRun struct {
	took     time.Duration
	peak     float64
	disables []time.Duration
}

func (r commandRun) String() string {
	return fmt.Sprintf("%.1f s, %.0f MB, slowest disable %s", r.took.Seconds(), r.peak,
		formatMillis(slices.Max(r.disables)))
}

// runCommand runs an edgelink command while it disables hot links. It first waits for earlier work to finish and
// restarts the control plane, so that the time and the peak memory belong to this command alone.
func (b *bench) runCommand(ctx context.Context, args ...string) (r commandRun, err error) {
	if _, err := b.awaitCounted(ctx); err != nil {
		return r, err
	}
	if err := b.awaitRedis(ctx); err != nil {
		return r, err
	}
	b.control.Stop()
	if err := b.control.Start(ctx); err != nil {
		return r, err
	}
	cmd := exec.CommandContext(ctx, filepath.Join(b.Bin, "edgelink"), args...)
	cmd.Dir = b.Dir
	cmd.Env = []string{"EDGELINK_URL=" + b.control.URL, "EDGELINK_KEY=" + b.control.Key}
	var disabler errgroup.Group
	working, stop := context.WithCancel(ctx)
	disabler.Go(func() error {
		for i := 0; i == 0 || working.Err() == nil; i++ {
			took, err := b.disable(ctx, b.links[i%hotLinks])
			r.disables = append(r.disables, took)
			if err != nil {
				return err
			}
			time.Sleep(250 * time.Millisecond)
		}
		return nil
	})
	start := time.Now()
	out, err := cmd.CombinedOutput()
	r.took = time.Since(start)
	stop()
	if err := errors.Join(err, disabler.Wait()); err != nil {
		return r, fmt.Errorf("%v: %w: %s", args, err, out)
	}
	r.peak, err = peakMB(b.control.PID())
	return r, err
}

func recipient(i int) []any {
	return []any{13_800_000_000 + i, fmt.Sprint("顾客", i), destination(i)}
}

var recipientHeader = []any{"手机号", "姓名", "长链接"}

func writeCSV(path string, rows int) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	_, _ = fmt.Fprintf(out, "%v,%v,%v\r\n", recipientHeader...) // Flush has the error
	for i := range rows {
		_, _ = fmt.Fprintf(out, "%v,%v,%v\r\n", recipient(i)...)
	}
	return errors.Join(out.Flush(), file.Close())
}

// writeWorkbook writes an xlsx file that uses a shared string table, as Excel does.
func writeWorkbook(path string, rows int) error {
	workbook := excelize.NewFile()
	err := workbook.SetSheetRow("Sheet1", "A1", &recipientHeader)
	for i := 0; i < rows && err == nil; i++ {
		err = workbook.SetSheetRow("Sheet1", fmt.Sprint("A", i+2), new(recipient(i)))
	}
	return errors.Join(err, workbook.SaveAs(path), workbook.Close())
}

// importSheet writes a CSV or xlsx file with the given number of rows, imports it, and checks the result.
func (b *bench) importSheet(ctx context.Context, name string, rows int) (r commandRun, err error) {
	write := writeCSV
	if filepath.Ext(name) == ".xlsx" {
		write = writeWorkbook
	}
	if err := write(filepath.Join(b.Dir, name), rows); err != nil {
		return r, err
	}
	if r, err = b.runCommand(ctx, "import", name, "--tag="+name); err != nil {
		return r, err
	}
	if _, err := b.runCommand(ctx, "imports", "result", name, "--no-clicks", "-o", "check.csv"); err != nil {
		return r, err
	}
	return r, b.checkResult(ctx, rows)
}

// checkResult visits every 97th row's link on both edges.
func (b *bench) checkResult(ctx context.Context, rows int) error {
	file, err := os.Open(filepath.Join(b.Dir, "check.csv"))
	if err != nil {
		return err
	}
	defer file.Close()
	table := csv.NewReader(file)
	for i := -1; ; i++ { // Row -1 is the header.
		cells, err := table.Read()
		if errors.Is(err, io.EOF) && i == rows {
			return nil
		}
		if err != nil {
			return fmt.Errorf("row %d of the result: %w", i, err)
		}
		if i%97 != 0 {
			continue
		}
		for _, e := range b.edges {
			r, err := e.Visit(ctx, filepath.Base(cells[3]))
			if err != nil || r.Location() != destination(i) {
				return errors.Join(fmt.Errorf("the link of row %d answers %d on %s", i, r.Status, e.Name), err)
			}
		}
	}
}
