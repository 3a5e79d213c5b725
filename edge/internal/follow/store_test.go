package follow_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/edgelink/edgelink/edge/internal/direct"
	"github.com/edgelink/edgelink/edge/internal/store"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/origin"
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
