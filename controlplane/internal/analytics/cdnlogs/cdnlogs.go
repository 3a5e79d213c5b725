// Package cdnlogs imports a CDN's logs, to count the clicks that the CDN has answered from its cache. An import is
// idempotent: a line may arrive any number of times, in any file. The package also records which times the logs cover.
package cdnlogs

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/ingest"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	maxLineBytes = 256 << 10
	maxLogBytes  = 4 << 30
	// maxHitsPerCommit and maxBytesPerCommit bound the lines that are buffered for one commit.
	maxHitsPerCommit  = 8000
	maxBytesPerCommit = 16 << 20
	// maxAge is how long the ids of requests are kept, and so how late a line may come.
	maxAge = 30 * 24 * time.Hour
	// giveUpAfter is how many unreadable lines end an import in which no line has been readable.
	giveUpAfter = 100
)

// An Importer imports logs.
type Importer struct {
	DB         *db.DB
	Aggregator *ingest.Aggregator
	Stream     *clicks.Stream
}

// LineCounts says what became of a log's lines.
type LineCounts struct {
	Lines      int    `json:"lines"`
	Counted    int    `json:"counted" doc:"Redirects that the CDN answered from its cache, and that have now been counted."`
	Repeated   int    `json:"repeated" doc:"Redirects that had been counted before."`
	Ignored    int    `json:"ignored" doc:"Requests that reached an edge, or were for no link."`
	TooOld     int    `json:"too_old" doc:"Requests that are over 30 days old, which cannot be told from repeated ones."`
	Unreadable int    `json:"unreadable"`
	Problem    string `json:"problem,omitempty" doc:"What is wrong with the first unreadable line."`
}

// A logImport is the state of one import.
type logImport struct {
	*Importer
	LineCounts
	domains link.Domains
	// hits are buffered for the next commit, and hitBytes is the size of their lines.
	hits     []hit
	hitBytes int
	// covered has the times that the lines vouch for, by domain.
	covered map[int64]wire.Ranges
}

// A hit is a redirect that the CDN has answered from its cache.
type hit struct {
	request
	at    time.Time
	key   link.Key
	query string
}

// Import reads a log of JSON lines, which may be compressed with gzip. The clicks that it has counted before an error
// stay counted.
func (in *Importer) Import(ctx context.Context, actor accounts.Actor, log io.Reader) (LineCounts, error) {
	if err := actor.Need(accounts.SendLogs); err != nil {
		return LineCounts{}, err
	}
	domains, err := origin.ReadDomains(ctx, in.DB)
	if err != nil {
		return LineCounts{}, err
	}
	imp := &logImport{Importer: in, domains: domains, covered: map[int64]wire.Ranges{}}
	text := &io.LimitedReader{N: maxLogBytes + 1}
	text.R, err = decodeLog(log)
	if err != nil {
		return LineCounts{}, unreadableLog("%v", err)
	}
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, 2*maxLineBytes)
	lines.Split(cutLongLines())
	for number := 1; lines.Scan() && !imp.shouldGiveUp(); number++ {
		imp.readLine(number, lines.Bytes())
		if len(imp.hits) == maxHitsPerCommit || imp.hitBytes > maxBytesPerCommit {
			if err := imp.commitHits(ctx); err != nil {
				return LineCounts{}, err
			}
		}
	}
	if err := imp.commitHits(ctx); err != nil {
		return LineCounts{}, err
	}
	switch {
	case lines.Err() != nil:
		return LineCounts{}, unreadableLog("it breaks off after %d lines: %v", imp.Lines, lines.Err())
	case text.N == 0:
		return LineCounts{}, unreadableLog("it has over %d GiB; send the rest in another part", maxLogBytes>>30)
	case imp.Lines > 0 && imp.Unreadable == imp.Lines:
		return LineCounts{}, unreadableLog("%s", imp.Problem)
	}
	return imp.LineCounts, saveCoverage(ctx, in.DB, imp.covered)
}

// shouldGiveUp reports whether the log has begun with so many unreadable lines that it must be in another format.
func (imp *logImport) shouldGiveUp() bool {
	return imp.Unreadable >= giveUpAfter && imp.Unreadable == imp.Lines
}

// cutLongLines splits a log into lines. If a line is over [maxLineBytes], it returns only the start, which is still
// too long, and skips the rest.
func cutLongLines() bufio.SplitFunc {
	skipping := false
	return func(data []byte, atEOF bool) (int, []byte, error) {
		advance, line, err := bufio.ScanLines(data, atEOF)
		if advance == 0 && len(data) > maxLineBytes {
			if !skipping {
				line = data
			}
			skipping = true
			return len(data), line, err
		}
		if advance == 0 || !skipping {
			return advance, line, err
		}
		skipping = false
		// A scanner that gets no token at the end of its input stops, so the next line is found here.
		next, line, err := bufio.ScanLines(data[advance:], atEOF)
		return advance + next, line, err
	}
}

func parseLine(line []byte) (request, time.Time, error) {
	if len(line) > maxLineBytes {
		err := fmt.Errorf(
			"a line has over %d KiB; each request is one JSON object on a line of its own",
			maxLineBytes>>10,
		)
		return request{}, time.Time{}, err
	}
	return parse(bytes.TrimSpace(line))
}

func unreadableLog(format string, args ...any) error {
	return problem.Invalid("file", "log_unreadable", "the log cannot be read: "+format, args...)
}

// decodeLog decompresses a log if it is compressed, and decodes it by its byte order mark if it has one.
func decodeLog(log io.Reader) (_ io.Reader, err error) {
	buffered := bufio.NewReader(log)
	log = buffered
	if startsWith(buffered, "\x1f\x8b") {
		log, err = gzip.NewReader(buffered)
	}
	return transform.NewReader(log, unicode.BOMOverride(transform.Nop)), err
}

func startsWith(r *bufio.Reader, magic string) bool {
	start, _ := r.Peek(len(magic)) // The first read returns any error again.
	return string(start) == magic
}

// readLine buffers a line if it is a hit, and otherwise counts it as unreadable, ignored or too old.
func (imp *logImport) readLine(number int, text []byte) {
	if len(bytes.TrimSpace(text)) == 0 {
		return
	}
	imp.Lines++
	r, at, err := parseLine(text)
	if err == nil && time.Until(at) > time.Hour {
		err = errors.New("its time is yet to come")
	}
	domain, known := imp.domains.ByHost(link.HostFromHeader(string(r.Host)))
	switch {
	case err != nil && !errors.Is(err, errTestLine):
		imp.Unreadable++
		if imp.Problem == "" {
			imp.Problem = fmt.Sprintf("line %d: %v", number, err)
		}
		return
	case !known:
		imp.Ignored++
		return
	case time.Since(at) > maxAge:
		imp.TooOld++
		return
	}
	covered := coveredBy(at)
	if imp.covered[domain.ID].FirstUncovered(covered.From) < covered.To {
		imp.covered[domain.ID] = imp.covered[domain.ID].Add(covered)
	}
	code, query := r.codeAndQuery()
	if code == "" || !r.isCachedRedirect() {
		imp.Ignored++
		return
	}
	imp.hits = append(imp.hits, hit{request: r, at: at, key: link.Key{Domain: domain.ID, Code: code}, query: query})
	imp.hitBytes += len(text)
}
