// Package cdnlogs counts the clicks that a CDN has answered by itself, from its logs. A line
// may come any number of times, in any file.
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
	// hitsAtOnce and bytesAtOnce bound the lines that are held for one commit.
	hitsAtOnce, bytesAtOnce = 8000, 16 << 20
	// maxAge is how long the ids of requests are kept, and so how late a line may come.
	maxAge = 30 * 24 * time.Hour
	// giveUpAfter is how many lines may be unreadable before the first that is not.
	giveUpAfter = 100
)

// An Importer takes logs.
type Importer struct {
	DB         *db.DB
	Aggregator *ingest.Aggregator
	Stream     *clicks.Stream
}

// A LineCounts is what came of a log's lines.
type LineCounts struct {
	Lines      int    `json:"lines"`
	Counted    int    `json:"counted" doc:"Redirects that the CDN gave by itself."`
	Repeated   int    `json:"repeated" doc:"Such that had been counted before."`
	Ignored    int    `json:"ignored" doc:"Requests that reached an edge, or were for no link."`
	TooOld     int    `json:"too_old" doc:"Those over 30 days old, which cannot be told from repeated ones."`
	Unreadable int    `json:"unreadable"`
	Problem    string `json:"problem,omitempty" doc:"What is wrong with the first of those."`
}

// A delivery is one log on its way in.
type delivery struct {
	*Importer
	LineCounts
	domains link.Domains
	hits    []hit
	bytes   int
	// heard has the times that the lines vouch for, by domain.
	heard map[int64]wire.Ranges
}

// A hit is a redirect that the CDN has given.
type hit struct {
	request
	at    time.Time
	key   link.Key
	query string
}

// Import reads JSON lines, which may be compressed with gzip. What it has counted before
// an error stays counted.
func (in *Importer) Import(ctx context.Context, actor accounts.Actor, log io.Reader) (LineCounts, error) {
	if err := actor.Need(accounts.SendLogs); err != nil {
		return LineCounts{}, err
	}
	domains, err := origin.ReadDomains(ctx, in.DB)
	if err != nil {
		return LineCounts{}, err
	}
	d := &delivery{Importer: in, domains: domains, heard: map[int64]wire.Ranges{}}
	text := &io.LimitedReader{N: maxLogBytes + 1}
	if text.R, err = unpack(log); err != nil {
		return LineCounts{}, unreadable("%v", err)
	}
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, 2*maxLineBytes)
	lines.Split(cutLongLines())
	for number := 1; lines.Scan() && (d.Unreadable < giveUpAfter || d.Unreadable < d.Lines); number++ {
		d.read(number, lines.Bytes())
		if len(d.hits) == hitsAtOnce || d.bytes > bytesAtOnce {
			if err := d.count(ctx); err != nil {
				return LineCounts{}, err
			}
		}
	}
	switch err := d.count(ctx); {
	case err != nil:
		return LineCounts{}, err
	case lines.Err() != nil:
		return LineCounts{}, unreadable("it breaks off after %d lines: %v", d.Lines, lines.Err())
	case text.N == 0:
		return LineCounts{}, unreadable("it has over %d GiB; send the rest in another part", maxLogBytes>>30)
	case d.Lines > 0 && d.Unreadable == d.Lines:
		return LineCounts{}, unreadable("%s", d.Problem)
	}
	return d.LineCounts, saveCoverage(ctx, in.DB, d.heard)
}

// cutLongLines splits a log into lines. Of one that is over [maxLineBytes] it gives only the start, which is still
// too long, and passes over the rest.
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

func unreadable(format string, args ...any) error {
	return problem.Invalid("file", "log_unreadable", "the log cannot be read: "+format, args...)
}

func unpack(log io.Reader) (_ io.Reader, err error) {
	buffered := bufio.NewReader(log)
	log = buffered
	if startsWith(buffered, "\x1f\x8b") {
		log, err = gzip.NewReader(buffered)
	}
	return transform.NewReader(log, unicode.BOMOverride(transform.Nop)), err
}

func startsWith(r *bufio.Reader, magic string) bool {
	start, _ := r.Peek(len(magic)) // an error comes again at the first read
	return string(start) == magic
}

func (d *delivery) read(number int, text []byte) {
	if len(bytes.TrimSpace(text)) == 0 {
		return
	}
	d.Lines++
	r, at, err := parseLine(text)
	if err == nil && time.Until(at) > time.Hour {
		err = errors.New("its time is yet to come")
	}
	domain, ours := d.domains.ByHost(link.HostFromHeader(string(r.Host)))
	switch {
	case err != nil && !errors.Is(err, errTrial):
		d.Unreadable++
		if d.Problem == "" {
			d.Problem = fmt.Sprintf("line %d: %v", number, err)
		}
		return
	case !ours:
		d.Ignored++
		return
	case time.Since(at) > maxAge:
		d.TooOld++
		return
	}
	if around := coveredBy(at); d.heard[domain.ID].FirstUncovered(around.From) < around.To {
		d.heard[domain.ID] = d.heard[domain.ID].Add(around)
	}
	if code, query := r.target(); code != "" && r.answeredAlone() {
		d.hits, d.bytes = append(d.hits, hit{r, at, link.Key{Domain: domain.ID, Code: code}, query}), d.bytes+len(text)
	} else {
		d.Ignored++
	}
}
