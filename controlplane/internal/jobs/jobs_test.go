package jobs_test

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/internal/backend"
	"github.com/edgelink/edgelink/internal/testbed"
)

func TestAJobRunsOnOneControlPlaneAtATime(t *testing.T) {
	bed, err := testbed.Open(t.TempDir(), "")
	require.NoError(t, err)
	defer bed.Close()
	mysql, err := bed.StartMySQL(t.Context())
	require.NoError(t, err)
	log := slog.New(slog.DiscardHandler)

	const planes = 3
	var (
		running atomic.Int32
		all     sync.WaitGroup
	)
	defer all.Wait()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	terms := make(chan context.CancelFunc, planes)
	for range planes {
		all.Go(func() {
			database, err := db.Connect(ctx, backend.DatabaseConfig{MySQL: mysql.DSN("edgelink")}, 4, log)
			if err == nil {
				err = database.Migrate(ctx, db.NewestVersion()) // they do so at once, too
			}
			if !assert.NoError(t, err) {
				return
			}
			defer database.Close()
			life, stop := context.WithCancel(ctx)
			defer stop()
			jobs.Run(
				life,
				database,
				log,
				jobs.Job{Name: "test", Every: time.Hour, Do: func(leaderCtx context.Context) error {
					assert.Equal(t, int32(1), running.Add(1))
					defer running.Add(-1)
					terms <- stop
					<-leaderCtx.Done()
					return nil
				}},
			)
		})
	}

	// Each holder stays for some renewals, during which the others try as well.
	watcher, err := mysql.Open("edgelink")
	require.NoError(t, err)
	defer watcher.Close()
	heldUntil := func() (until int64) {
		assert.NoError(t, watcher.QueryRowContext(ctx, `SELECT held_until FROM leases`).Scan(&until))
		return until
	}
	for range planes {
		select {
		case stop := <-terms:
			first := heldUntil()
			require.Eventually(t, func() bool { return heldUntil() >= first+2 }, time.Minute, 50*time.Millisecond)
			stop()
		case <-ctx.Done():
			t.Fatal("nobody took over")
		}
	}
}
