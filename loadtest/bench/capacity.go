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

// A footprint is the bytes in each place where links and clicks take up room.
type footprint struct{ lasting, changeLog, redis, filter, stream float64 }

// capacity measures what one link and one click cost, for docs/capacity.md.
func (b *bench) capacity(ctx context.Context) error {
	e := b.edges[0]
	creates := b.edgelink(0)
	hot := b.edgelink(time.Minute)
	cold := b.edgelink(time.Minute)
	cost := func(what string, work func() (float64, error), d *design) error {
		before, err := b.footprint(ctx)
		if err != nil {
			return err
		}
		n, err := d.charge(work)
		if err != nil {
			return err
		}
		after, err := b.footprint(ctx)
		fmt.Printf("\n%s, the mean of %.0f\n  µs:", what, n)
		for _, p := range d.payers {
			fmt.Printf("  %s %.1f", p.name, p.cpu[0])
		}
		fmt.Printf("\n  bytes:  database %.1f  change log %.1f  Redis %.1f  filter %.2f  JetStream %.1f\n",
			(after.lasting-before.lasting)/n, (after.changeLog-before.changeLog)/n, (after.redis-before.redis)/n,
			(after.filter-before.filter)/n, (after.stream-before.stream)/n)
		return err
	}
	visit := func(d *design, visits string) func() (float64, error) {
		return func() (float64, error) {
			l, err := b.redirectsOnly(ctx, e.URL, visits, d.turn)
			return l.Requests, errors.Join(err, d.settle(ctx))
		}
	}

	b.many = nil
	if err := cost(
		"A link, made in a batch",
		func() (float64, error) { return float64(b.Links), b.needMany(ctx) },
		creates,
	); err != nil {
		return err
	}
	if err := b.warm(ctx, e); err != nil {
		return err
	}
	line, err := b.lineBytes(ctx, e)
	if err := errors.Join(err, hot.settle(ctx)); err != nil {
		return err
	}
	fmt.Printf("\nA line of the access log: %.0f bytes\n", line)
	if err := cost("A click on a hot link", visit(hot, b.zipf), hot); err != nil {
		return err
	}
	once, err := b.writeOnce()
	if err != nil {
		return err
	}
	return cost("A link's first click, from Redis", visit(cold, once), cold)
}

func (b *bench) footprint(ctx context.Context) (f footprint, _ error) {
	tables, err := sqlscan.Select(ctx, b.db, sqlscan.One[string], `SHOW TABLES`)
	if err == nil {
		_, err = b.db.ExecContext(ctx, `ANALYZE TABLE `+strings.Join(tables, ", "))
	}
	if err == nil { // parked clicks and old filters pass, though their pages stay
		err = b.db.QueryRowContext(ctx, `SELECT SUM(IF(table_name = 'changes', 0, data_length + index_length)), SUM(IF(table_name = 'changes', data_length + index_length, 0))
			FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name NOT IN ('parked_clicks', 'filter_parts')`).
			Scan(&f.lasting, &f.changeLog)
	}
	client := b.RedisClient()
	defer client.Close()
	memory, redisErr := client.InfoMap(ctx, "memory").Result()
	f.redis, _ = strconv.ParseFloat(memory["Memory"]["used_memory"], 64)
	status, edgeErr := b.edges[0].Status(ctx)
	stream, natsErr := b.streamBytes(ctx)
	f.filter = float64(status.FilterBytes)
	f.stream = float64(stream)
	return f, errors.Join(err, redisErr, edgeErr, natsErr)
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
	for range 30 { // the file is empty if it has just been rotated
		_, visiting := b.redirectsOnly(ctx, e.URL, b.zipf, time.Second)
		text, err := os.ReadFile(filepath.Join(e.Data, "spool", "current"))
		if err := errors.Join(visiting, err); err != nil {
			return 0, err
		}
		if lines := bytes.Count(text, []byte("\n")); lines > 0 {
			return float64(len(text)) / float64(lines), nil
		}
	}
	return 0, errors.New("visits leave no line in the spool")
}
