// Package erase removes erased text from an edge's files. The deletion of a link takes it out of the edge's memory
// and its link store, but its destinations stay in the access log and in nginx's proxy_cache. So after each erasure the
// edge replaces both, and then says so in its heartbeats. It never learns what the text was.
package erase

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/edgelink/edgelink/edge/internal/edgestate"
	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/edge/internal/spool"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/retrylog"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	pollEvery = 500 * time.Millisecond
	// maxCacheWait is far longer than nginx keeps an unused response. nginx has lost track of an older file.
	maxCacheWait = time.Minute
)

// An Eraser follows the erasures that the control planes announce.
type Eraser struct {
	Resolver *resolve.Resolver
	Writer   *edgestate.Writer
	Spool    *spool.Spool
	// NginxDir is nginx's folder, which need not exist.
	NginxDir string
	Log      *slog.Logger

	erasedSeq atomic.Int64
}

// Report wraps the source of a heartbeat's figures, and adds the last erasure that the edge has finished.
func (e *Eraser) Report(source func() wire.ShippingStats) func() wire.ShippingStats {
	return func() wire.ShippingStats {
		stats := source()
		stats.ErasedSeq = new(e.erasedSeq.Load())
		return stats
	}
}

// Run replaces the files after each erasure, until ctx ends. It also does so once after the agent's start, because an
// earlier agent may have been stopped halfway.
func (e *Eraser) Run(ctx context.Context) {
	failures := retrylog.New(e.Log, "remove erased links from proxy_cache")
	loop.Every(ctx, pollEvery, func(ctx context.Context) {
		settings := e.Resolver.Settings()
		if settings == nil || settings.ErasedSeq == e.erasedSeq.Load() || e.Writer.Synced().Seq < settings.ErasedSeq {
			return
		}
		syncedAt := time.Now()
		if !e.Spool.Drain(ctx) {
			return
		}
		err := e.awaitCache(ctx, syncedAt)
		failures.Record(ctx, err)
		if err == nil {
			e.erasedSeq.Store(settings.ErasedSeq)
		}
	})
}

// awaitCache waits until proxy_cache has no file from before a time. nginx replaces or deletes each of them within half
// a minute, and logs an error for a file that somebody else has deleted.
func (e *Eraser) awaitCache(ctx context.Context, before time.Time) error {
	dir := filepath.Join(e.NginxDir, "cache")
	old, err := fs.Glob(os.DirFS(dir), "*/*")
	if err != nil {
		return err
	}
	isReplaced := func(path string) bool {
		info, err := os.Stat(filepath.Join(dir, path))
		return errors.Is(err, fs.ErrNotExist) || err == nil && info.ModTime().After(before)
	}
	for old = slices.DeleteFunc(old, isReplaced); len(old) > 0; old = slices.DeleteFunc(old, isReplaced) {
		if time.Since(before) > maxCacheWait {
			if err := os.Remove(filepath.Join(dir, old[0])); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		} else if !loop.Sleep(ctx, 5*pollEvery) {
			return ctx.Err()
		}
	}
	return nil
}
