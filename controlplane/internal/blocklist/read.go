package blocklist

import (
	"archive/zip"
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// The limits of a feed. Its bytes count both packed and unpacked.
const (
	MaxEntries   = 5_000_000
	MaxBytes     = 1 << 30
	maxZipBytes  = 128 << 20
	maxLineBytes = 1 << 20
)

// A List is what a feed has.
type List struct {
	Set
	// Skipped counts the lines that are neither entries nor comments.
	Entries, Skipped int
}

func unreadable(format string, args ...any) error {
	return problem.Invalid("", "feed_invalid", format, args...)
}

// Read takes a hosts file, a list of hosts or URLs, or a table with a column of them such
// as URLhaus's, zipped or not. It refuses what has no entries, or mostly other lines: that
// is how an outage or an error page looks.
func Read(r io.Reader) (List, error) {
	text, err := unzip(bufio.NewReader(r))
	if err != nil {
		return List{}, err
	}
	limited := &io.LimitedReader{R: text, N: MaxBytes + 1}
	lines := bufio.NewScanner(transform.NewReader(limited, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLineBytes)
	var (
		list  List
		marks Set
	)
	for lines.Scan() && len(list.Set) <= MaxEntries {
		for line := range strings.SplitSeq(lines.Text(), "\r") {
			patterns, understood := readLine(line)
			if !understood {
				list.Skipped++
			}
			for _, p := range patterns {
				list.Set = append(list.Set, hash(string(p)))
				if host := link.Bare(p.Host()); p.IsPrefix() || host != p.Host() {
					marks = append(marks, hash(mark(host)))
				}
			}
		}
	}
	switch n := len(list.Set); {
	case errors.Is(lines.Err(), bufio.ErrTooLong):
		return List{}, unreadable("the feed has a line of more than %d KiB, so it is no list", maxLineBytes>>10)
	case lines.Err() != nil:
		return List{}, unreadable("the feed could not be read to its end: %v", lines.Err())
	case n > MaxEntries || limited.N == 0:
		return List{}, unreadable("a feed has at most %d entries in %d MiB", MaxEntries, MaxBytes>>20)
	case n == 0 || list.Skipped > n+3: // a title and a header are no fault
		return List{}, unreadable("the feed has %d entries and %d other lines; it must be a hosts file, a list of hosts or URLs, or URLhaus's CSV", n, list.Skipped)
	}
	slices.Sort(list.Set)
	list.Set = slices.Compact(list.Set)
	list.Entries, list.Set = len(list.Set), append(list.Set, marks...)
	slices.Sort(list.Set)
	list.Set = slices.Compact(list.Set)
	return list, nil
}

// unzip returns the largest file of an archive, and anything else as it is.
func unzip(r *bufio.Reader) (io.Reader, error) {
	if magic, _ := r.Peek(4); string(magic) != "PK\x03\x04" {
		return r, nil
	}
	data, err := io.ReadAll(io.LimitReader(r, maxZipBytes+1))
	if len(data) > maxZipBytes {
		return nil, unreadable("a zipped feed has at most %d MiB", maxZipBytes>>20)
	}
	archive, zipErr := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err = cmp.Or(err, zipErr); err != nil || len(archive.File) == 0 {
		return nil, unreadable("the feed's zip archive is cut short or empty")
	}
	if slices.ContainsFunc(archive.File, func(f *zip.File) bool { return f.Name == "[Content_Types].xml" || f.Name == "mimetype" }) {
		return nil, unreadable("the feed is a workbook or a document; save it as CSV or text")
	}
	largest := slices.MaxFunc(archive.File, func(a, b *zip.File) int { return cmp.Compare(a.UncompressedSize64, b.UncompressedSize64) })
	file, err := largest.Open()
	if err != nil {
		return nil, unreadable("the feed's zip archive cannot be opened: %v", err)
	}
	return file, nil
}
