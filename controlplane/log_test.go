package controlplane_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/edgelink/edgelink/controlplane"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/wire"
)

func TestTheLogHasNoGapsAndAddsUpToTheLinks(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		planes := []*plane{p, start(t, p.cfg)}
		db := p.db()
		var writers errgroup.Group
		for n := range 8 {
			writers.Go(func() error {
				// Long URLs split a commit into several batches.
				links, err := planes[n%2].CreateMany(t.Context(), 300, func(i int) fields {
					return fields{"url": fmt.Sprint(anyURL, n, "/", i, strings.Repeat("x", 2000))}
				})
				for i := 0; err == nil && i < 20; i++ {
					_, err = planes[i%2].Link(t.Context(), []string{"PATCH", "DELETE"}[i%2], "/"+links[i].ID, fields{
						"url": anyURL,
					})
				}
				return err
			})
		}
		require.NoError(t, writers.Wait())

		head, err := origin.ReadHead(t.Context(), db)
		require.NoError(t, err)
		require.Equal(t, int64(1+8*320), head.Seq)
		replayed := map[link.Key]link.Record{}
		for seq := int64(1); seq < head.Seq; {
			page, err := origin.ReadChanges(t.Context(), db, seq, min(head.Seq, seq+333))
			require.NoError(t, err)
			for _, c := range page {
				seq++
				require.Equal(t, seq, c.Seq)
				replayed[c.Link.Key] = *c.Link
			}
		}
		require.Len(t, replayed, 8*300)
		for key, want := range replayed {
			got, _, err := origin.ReadLink(t.Context(), db, key)
			require.NoError(t, err)
			want.Seq = head.Seq
			require.Equal(t, want, got)
		}

		changed := 0
		for before := int64(math.MaxInt64); ; {
			page, err := origin.ReadInvalidationsBefore(t.Context(), db, before)
			require.NoError(t, err)
			if len(page) == 0 {
				break
			}
			for _, c := range page {
				if before = min(before, c.Seq); c.Kind == wire.LinkChanged {
					changed++
				}
			}
		}
		assert.Equal(t, 8*20, changed)
	})
}

func TestTheFilterOutlivesThePrunedLog(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		links, err := p.CreateMany(t.Context(), 2500, func(int) fields { return fields{"url": anyURL} })
		require.NoError(t, err)
		p = p.restart(func(c *controlplane.Config) { c.ChangeRetention = time.Second })
		db := p.db()

		var snapshot wire.Snapshot
		p.eventually(func() bool {
			head, _ := origin.ReadHead(t.Context(), db)
			generation, _ := origin.ReadNewestFilterGeneration(t.Context(), db)
			snapshot, err = origin.ReadFilter(t.Context(), db, generation)
			return err == nil && head.Pruned == 2501 && snapshot.Seq == 2501
		})
		_, err = origin.ReadChanges(t.Context(), db, 5, 2501)
		require.ErrorIs(t, err, origin.ErrPruned)
		for _, l := range links {
			require.True(t, snapshot.Filter.TestString("1/"+l.Code))
		}
	})
}
