package feeds

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/klauspost/compress/zip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/tempfile"
	"github.com/edgelink/edgelink/internal/ziplimit"
)

// The limits of a feed. The limit on bytes applies both before and after unzipping.
const (
	MaxEntries   = 5_000_000
	MaxBytes     = 1 << 30
	maxZipBytes  = 128 << 20
	maxLineBytes = 1 << 20
	maxLines     = 20_000_000
	// maxExcessSkipped is by how much the skipped lines may outnumber the entries at any point in a feed.
	maxExcessSkipped = 100_000
)

// A List is a parsed feed.
type List struct {
	Set
	Entries int
	// Skipped counts the lines that are neither entries nor comments.
	Skipped int
}

func unreadable(format string, args ...any) error {
	return problem.Invalid("", "feed_invalid", format, args...)
}

// Read parses a hosts file, a list of hosts or URLs, or a table with a column of them, such as URLhaus's CSV. The
// input may be zipped. Read refuses input that has no entries, or mostly other lines, because that is how an outage
// or an error page looks.
func Read(r io.Reader) (List, error) {
	buffered := bufio.NewReader(r)
	magic, err := buffered.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return List{}, readError(err)
	}
	if string(magic) == "PK\x03\x04" {
		return readZipped(buffered)
	}
	return readText(buffered)
}

// readError blames a failed read on the feed, unless the error already has a code or comes from a local file.
func readError(cause error) error {
	_, isLocal := errors.AsType[*fs.PathError](cause)
	if isLocal || problem.Code(cause) != "" {
		return cause
	}
	return unreadable("the feed could not be read to its end: %v", cause)
}

func readText(text io.Reader) (List, error) {
	limited := &io.LimitedReader{R: text, N: MaxBytes + 1}
	lines := bufio.NewScanner(transform.NewReader(limited, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLineBytes)
	var p parser
	for lines.Scan() {
		for line := range strings.SplitSeq(lines.Text(), "\r") {
			if err := p.add(line); err != nil {
				return List{}, err
			}
		}
	}
	switch {
	case errors.Is(lines.Err(), bufio.ErrTooLong):
		return List{}, unreadable("the feed has a line of more than %d KiB, so it is no list", maxLineBytes>>10)
	case lines.Err() != nil:
		return List{}, readError(lines.Err())
	case limited.N == 0:
		return List{}, tooManyBytes()
	case p.entries == 0 || p.skipped > p.entries+3: // A few skipped lines may be a title and a header.
		return List{}, p.notAList()
	}
	return p.list(), nil
}

func tooManyBytes() error { return unreadable("a feed has at most %d MiB", MaxBytes>>20) }

// A parser collects the entries of a feed's lines.
type parser struct {
	lines, entries, skipped int
	patterns, hostMarkers   hashChunks
}

func (p *parser) add(line string) error {
	p.lines++
	patterns, understood := readLine(line)
	if !understood {
		p.skipped++
	}
	p.entries += len(patterns)
	switch {
	case p.entries > MaxEntries:
		return unreadable("a feed has at most %d entries", MaxEntries)
	case p.lines > maxLines:
		return unreadable("a feed has at most %d lines", maxLines)
	case p.skipped > p.entries+maxExcessSkipped:
		return p.notAList()
	}
	for _, pattern := range patterns {
		p.patterns.add(hash(string(pattern)))
		host := link.TrimWWW(pattern.Host())
		if pattern.IsPrefix() || host != pattern.Host() {
			p.hostMarkers.add(hash(hostMarker(host)))
		}
	}
	return nil
}

func (p *parser) notAList() error {
	return unreadable("the feed has %d entries and %d other lines; "+
		"it must be a hosts file, a list of hosts or URLs, or URLhaus's CSV", p.entries, p.skipped)
}

func (p *parser) list() List {
	set := p.patterns.moveTo(make(Set, 0, p.patterns.size()+p.hostMarkers.size()))
	entries := len(set)
	return List{Set: p.hostMarkers.moveTo(set), Entries: entries, Skipped: p.skipped}
}

// hashChunks collects hashes without the copies that a growing slice leaves behind. Each
// full chunk is deduplicated.
type hashChunks struct {
	full []Set
	open Set
}

const chunkHashes = 64 << 10

func (c *hashChunks) add(h uint64) {
	c.open = append(c.open, h)
	if len(c.open) == chunkHashes {
		slices.Sort(c.open)
		c.full = append(c.full, slices.Clone(slices.Compact(c.open)))
		c.open = c.open[:0]
	}
}

func (c *hashChunks) size() int {
	n := len(c.open)
	for _, chunk := range c.full {
		n += len(chunk)
	}
	return n
}

// moveTo adds the hashes to a set, empties the chunks, and returns the sorted set.
func (c *hashChunks) moveTo(set Set) Set {
	for _, chunk := range append(c.full, c.open) {
		set = append(set, chunk...)
	}
	*c = hashChunks{}
	slices.Sort(set)
	return slices.Compact(set)
}

// readZipped reads the largest file of a zip archive. It buffers the archive in a temporary file.
func readZipped(r io.Reader) (List, error) {
	file, err := tempfile.Create()
	if err != nil {
		return List{}, err
	}
	defer file.Close()
	size, err := io.Copy(file, io.LimitReader(r, maxZipBytes+1))
	if err != nil {
		return List{}, readError(err)
	}
	if size > maxZipBytes {
		return List{}, unreadable("a zipped feed has at most %d MiB", maxZipBytes>>20)
	}
	archive, err := ziplimit.Open(file, size)
	if errors.Is(err, ziplimit.ErrTooManyFiles) {
		return List{}, unreadable("a zipped feed has at most %d files", ziplimit.MaxFiles)
	}
	if err != nil || len(archive.File) == 0 {
		return List{}, unreadable("the feed's zip archive is cut short or empty")
	}
	isDocumentPart := func(f *zip.File) bool { return f.Name == "[Content_Types].xml" || f.Name == "mimetype" }
	if slices.ContainsFunc(archive.File, isDocumentPart) {
		return List{}, unreadable("the feed is a workbook or a document; save it as CSV or text")
	}
	largest := slices.MaxFunc(archive.File, func(a, b *zip.File) int {
		return cmp.Compare(a.UncompressedSize64, b.UncompressedSize64)
	})
	if largest.UncompressedSize64 > MaxBytes {
		return List{}, tooManyBytes()
	}
	text, err := largest.Open()
	if err != nil {
		return List{}, unreadable("the feed's zip archive cannot be opened: %v", err)
	}
	defer text.Close()
	return readText(text)
}
