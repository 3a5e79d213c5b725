package follow_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/edge/internal/direct"
	"github.com/edgelink/edgelink/edge/internal/store"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/wire"
)

type distantOrigin struct {
	*direct.Origin
	roundTrip time.Duration
}

func (o distantOrigin) ReadHead(ctx context.Context, edge string) (origin.Head, bool, error) {
	loop.Sleep(ctx, o.roundTrip)
	return o.Origin.ReadHead(ctx, edge)
}

func (o distantOrigin) ReadLinkPages(ctx context.Context, before int64) ([]origin.LinkPage, error) {
	loop.Sleep(ctx, o.roundTrip)
	return o.Origin.ReadLinkPages(ctx, before)
}

func (o distantOrigin) ReadLinks(ctx context.Context, keys []link.Key) (origin.LinkSet, error) {
	loop.Sleep(ctx, o.roundTrip)
	return o.Origin.ReadLinks(ctx, keys)
}

func TestADistantEdgeKeepsItsHotLinksWhenTheEpochChangesDuringAReset(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		f.commit("promo", "v1")
		f.exec(`INSERT INTO top_links VALUES (1, 1)`)
		f.roundTrip = 300 * time.Millisecond
		f.start()
		require.Equal(t, 1, f.resolver.PinnedCount())
		f.exec(`DELETE FROM top_links`)

		// Each epoch is over before the edge has read both its head and the hot link.
		for i := range 20 {
			f.setHead(wire.Position{Epoch: fmt.Sprint("epoch ", i)})
			f.wait(200 * time.Millisecond)
			require.Equal(t, 1, f.resolver.PinnedCount())
		}
		f.wait(4 * pollInterval)
		assert.Equal(t, f.head, f.acknowledged())
		assert.Equal(t, 1, f.resolver.PinnedCount())
	})
}

func TestAnEdgeThatIsTooFarToStayCurrentLoadsItsStore(t *testing.T) {
	runFixture(t, func(t *testing.T, f *fixture) {
		f.exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2500)
			INSERT INTO links (code, url) SELECT 'c' || i, 'https://example.com/' FROM n`)
		f.storeBytes = 1 << 30
		f.roundTrip = 1600 * time.Millisecond
		f.start()
		f.wait(15 * time.Second)
		stats := f.resolver.Stats()
		assert.Equal(t, store.Complete, stats.Fill)
		assert.Equal(t, 2500, stats.Links)
	})
}
