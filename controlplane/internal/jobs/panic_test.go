package jobs_test

import (
	"bytes"
	"context"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/controlplane/internal/jobs/quarantine"
	"github.com/edgelink/edgelink/internal/backend"
)

func TestAJobThatPanicsIsSetAsideAndLoggedOnceWhileTheOthersRun(t *testing.T) {
	var logged bytes.Buffer
	log := slog.New(slog.NewTextHandler(&logged, nil))
	database, err := db.Connect(
		t.Context(),
		backend.DatabaseConfig{SQLite: filepath.Join(t.TempDir(), "test.db")},
		4,
		log,
	)
	require.NoError(t, err)
	defer database.Close()
	require.NoError(t, database.Migrate(t.Context(), db.NewestVersion()))

	var (
		mended       atomic.Bool
		panics, runs atomic.Int64
		running      sync.WaitGroup
	)
	bad := jobs.Job{Name: "bad", Every: time.Millisecond, Do: func(context.Context) error {
		if !mended.Load() {
			panics.Add(1)
			panic("a bug")
		}
		return nil
	}}
	good := jobs.Job{Name: "good", Every: time.Millisecond, Do: func(context.Context) error {
		runs.Add(1)
		return nil
	}}
	ctx, stop := context.WithCancel(t.Context())
	defer running.Wait()
	defer stop()
	running.Go(func() { jobs.Run(ctx, database, log, bad, good) })

	await := func(renewLease func() bool) { require.Eventually(t, renewLease, time.Minute, 10*time.Millisecond) }
	queues := func() int {
		counts, err := quarantine.Counts(ctx, database)
		assert.NoError(t, err)
		return len(counts)
	}
	await(func() bool { return panics.Load() >= 2 && queues() == 1 })
	before := runs.Load()
	await(func() bool { return runs.Load() > before })
	mended.Store(true)
	await(func() bool { return queues() == 0 })
	stop()
	running.Wait()
	assert.Equal(t, 1, strings.Count(logged.String(), "panic: a bug"))
	assert.Contains(t, logged.String(), "panic_test.go", "the log has the stack")
}
