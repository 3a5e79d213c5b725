package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/testbed"
)

// A footprint is the number of bytes that links and clicks take in each store.
type footprint struct{ permanent, changeLog, redis, filter, stream float64 }

// capacity measures what one link and one click cost, for docs/capacity.md.
func (b *bench) capacity(ctx context.Context) error {
	e := b.edges[0]
	creates := b.newEdgelinkDesign(0)
	hot := b.newEdgelinkDesign(time.Minute)
	cold := b.newEdgelinkDesign(time.Minute)
	cost := func(what string, work func() (float64, error), d *design) error {
		before, err := b.measureFootprint(ctx)
		if err != nil {
			return err
		}
		n, err := d.measureCPU(work)
		if err != nil {
			return err
		}
		after, err := b.measureFootprint(ctx)
		fmt.Printf("\n%s, the mean of %.0f\n  µs:", what, n)
		for _, p := range d.processes {
			fmt.Printf("  %s %.1f", p.name, p.cpu[0])
		}
		fmt.Printf("\n  bytes:  database %.1f  change log %.1f  Redis %.1f  filter %.2f  JetStream %.1f\n",
			(after.permanent-before.permanent)/n, (after.changeLog-before.changeLog)/n, (after.redis-before.redis)/n,
			(after.filter-before.filter)/n, (after.stream-before.stream)/n)
		return err
	}
	visit := func(d *design, visits string) func() (float64, error) {
		return func() (float64, error) {
			l, err := b.wrkRedirects(ctx, e.URL, visits, d.turn)
			return l.Requests, errors.Join(err, d.drain(ctx))
		}
	}

	b.coldLinks = nil
	createLinks := func() (float64, error) { return float64(b.Links), b.ensureColdLinks(ctx) }
	if err := cost("A link, made in a batch", createLinks, creates); err != nil {
		return err
	}
	if err := b.warm(ctx, e); err != nil {
		return err
	}
	line, err := b.lineBytes(ctx, e)
	if err != nil {
		return err
	}
	if err := hot.drain(ctx); err != nil {
		return err
	}
	fmt.Printf("\nA line of the access log: %.0f bytes\n", line)
	if err := cost("A click on a hot link", visit(hot, b.zipf), hot); err != nil {
		return err
	}
	coldVisits, err := b.writeColdVisits()
	if err != nil {
		return err
	}
	return cost("A link's first click", visit(cold, coldVisits), cold)
}

// tableSizesQuery returns the bytes of the permanent tables, and those of the change log. It leaves out staged clicks
// and Bloom filters, whose rows are temporary although their pages stay allocated.
const tableSizesQuery = `
	SELECT SUM(IF(table_name = 'changes', 0, data_length + index_length)),
		SUM(IF(table_name = 'changes', data_length + index_length, 0))
	FROM information_schema.tables
	WHERE table_schema = DATABASE() AND table_name NOT IN ('parked_clicks', 'filter_parts')`

func (b *bench) measureFootprint(ctx context.Context) (f footprint, _ error) {
	tables, err := sqlscan.Select(ctx, b.db, sqlscan.One[string], `SHOW TABLES`)
	if err != nil {
		return f, err
	}
	if _, err := b.db.ExecContext(ctx, `ANALYZE TABLE `+strings.Join(tables, ", ")); err != nil {
		return f, err
	}
	if err := b.db.QueryRowContext(ctx, tableSizesQuery).Scan(&f.permanent, &f.changeLog); err != nil {
		return f, err
	}
	client := b.RedisClient()
	defer client.Close()
	memory, err := client.InfoMap(ctx, "memory").Result()
	if err != nil {
		return f, err
	}
	f.redis, _ = strconv.ParseFloat(memory["Memory"]["used_memory"], 64)
	status, err := b.edges[0].Status(ctx)
	if err != nil {
		return f, err
	}
	f.filter = float64(status.FilterBytes)
	stream, err := b.streamBytes(ctx)
	f.stream = float64(stream)
	return f, err
}

func (b *bench) streamBytes(ctx context.Context) (uint64, error) {
	nc, err := nats.Connect(b.NATS.URL)
	if err != nil {
		return 0, err
	}
	defer nc.Close()
	js, err := jetstream.New(nc)
	if err != nil {
		return 0, err
	}
	stream, err := js.Stream(ctx, "EDGELINK_CLICKS")
	if err != nil {
		return 0, err
	}
	return stream.CachedInfo().State.Bytes, nil
}

// lineBytes returns the mean length of the lines that hot links leave in an edge's spool.
func (b *bench) lineBytes(ctx context.Context, e *testbed.Edge) (float64, error) {
	for range 30 { // The file is empty if it has just been rotated.
		if _, err := b.wrkRedirects(ctx, e.URL, b.zipf, time.Second); err != nil {
			return 0, err
		}
		text, err := os.ReadFile(filepath.Join(e.Data, "spool", "current"))
		if err != nil {
			return 0, err
		}
		if lines := bytes.Count(text, []byte("\n")); lines > 0 {
			return float64(len(text)) / float64(lines), nil
		}
	}
	return 0, errors.New("visits leave no line in the spool")
}
