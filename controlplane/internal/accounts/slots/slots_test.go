package slots_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/accounts/slots"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
)

func key(id, workspace int64) accounts.Actor {
	return accounts.Actor{Who: audit.Who{Key: id}, Workspace: workspace}
}

func TestNoCallerAndNoWorkspaceTakesAll(t *testing.T) {
	pool := slots.New(slots.Limits{Caller: 2, Workspace: 3, Total: 4})
	assert.False(t, pool.TryAcquire(key(1, 1), 3))
	assert.True(t, pool.TryAcquire(key(1, 1), 2))
	assert.False(t, pool.TryAcquire(key(1, 1), 1), "the caller has its share")
	assert.False(t, pool.TryAcquire(key(1, 2), 1), "also in another workspace")
	assert.True(t, pool.TryAcquire(key(2, 1), 1))
	assert.False(t, pool.TryAcquire(key(3, 1), 1), "the workspace has its share")
	assert.True(t, pool.TryAcquire(key(4, 2), 1))
	assert.False(t, pool.TryAcquire(key(5, 3), 1), "all is taken")
	pool.Release(key(1, 1), 2)
	assert.True(t, pool.TryAcquire(key(3, 1), 2))
}

func TestAWaiterGoesOnAfterAReleaseAndHoldsUpNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := slots.New(slots.Limits{Caller: 1, Workspace: 2, Total: 2})
		require.True(t, pool.TryAcquire(key(1, 1), 1))
		leaving, leave := context.WithCancel(t.Context())
		results := make(chan error, 2)
		go func() { results <- pool.Acquire(t.Context(), key(1, 1), 1) }()
		go func() { results <- pool.Acquire(leaving, key(1, 1), 1) }()
		synctest.Wait()
		require.Empty(t, results)
		require.NoError(t, pool.Acquire(t.Context(), key(2, 1), 1))

		leave()
		assert.ErrorIs(t, <-results, context.Canceled)
		pool.Release(key(1, 1), 1)
		assert.NoError(t, <-results)
	})
}
