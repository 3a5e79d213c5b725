package receipts

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/wire"
)

func TestAReceiptAddsUpTheAcknowledgementsOfTheEdges(t *testing.T) {
	// In each case the edge "a" has acknowledged the change. The function edgeB runs before that, and is given the
	// positions before and after the change.
	tests := map[string]struct {
		edgeB  func(f *fixture, before, after wire.Position)
		status string
	}{
		"an edge at the change confirms it": {
			edgeB:  func(f *fixture, _, after wire.Position) { f.ack("b", after) },
			status: Confirmed,
		},
		"an edge past the change confirms it": {
			edgeB: func(f *fixture, _, _ wire.Position) {
				f.write()
				f.ack("b", f.head())
			},
			status: Confirmed,
		},
		"a lagging edge leaves it pending": {
			edgeB:  func(f *fixture, before, _ wire.Position) { f.ack("b", before) },
			status: Pending,
		},
		"a silent edge leaves it partial": {
			edgeB:  func(*fixture, wire.Position, wire.Position) { time.Sleep(silence) },
			status: Partial,
		},
		"an edge that fell silent after its acknowledgement confirms it": {
			edgeB: func(f *fixture, _, after wire.Position) {
				f.ack("b", after)
				time.Sleep(silence)
			},
			status: Confirmed,
		},
		"an edge that has left does not count": {
			edgeB:  func(f *fixture, _, _ wire.Position) { f.send(wire.Heartbeat{Edge: "b", Leave: true}) },
			status: Confirmed,
		},
		"an acknowledgement from another epoch confirms nothing": {
			edgeB: func(f *fixture, _, after wire.Position) {
				after.Epoch = "another"
				f.ack("b", after)
			},
			status: Pending,
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			withEdges(t, []string{"a", "b"}, func(f *fixture) {
				f.write()
				before := f.head()
				point := f.write()
				after := f.head()
				test.edgeB(f, before, after)
				f.ack("a", after)

				want := Receipt{Seq: point.Seq, Status: test.status, Pending: []string{}, Unreachable: []string{}}
				var wantWait time.Duration
				switch test.status {
				case Pending:
					want.Pending = []string{"b"}
					wantWait = maxWait
				case Partial:
					want.Unreachable = []string{"b"}
				}
				assert.Equal(f, want, f.get(point.Seq))
				_, waited := f.await(point)
				assert.Equal(f, wantWait, waited, "a write waits only for live edges")
			})
		})
	}
}

func TestAnEdgeIsSilentAfterFourMissedHeartbeats(t *testing.T) {
	withEdges(t, []string{"a"}, func(f *fixture) {
		f.ack("a", f.head())
		seq := f.write().Seq
		time.Sleep(silence - time.Millisecond)
		assert.Equal(f, Pending, f.get(seq).Status)
		time.Sleep(time.Millisecond)
		assert.Equal(f, Partial, f.get(seq).Status)
	})
}

func TestALaggingEdgeOutweighsASilentOne(t *testing.T) {
	withEdges(t, []string{"lagging", "silent"}, func(f *fixture) {
		time.Sleep(silence)
		f.ack("lagging", f.head())
		receipt, _ := f.await(f.write())
		want := Receipt{Seq: 1, Status: Pending, Pending: []string{"lagging"}, Unreachable: []string{"silent"}}
		assert.Equal(f, want, receipt)
	})
}

func TestAWriteReturnsAsSoonAsTheLastLiveEdgeAcknowledges(t *testing.T) {
	withEdges(t, []string{"a", "b"}, func(f *fixture) {
		point := f.write()
		head := f.head()
		time.AfterFunc(100*time.Millisecond, func() { f.ack("a", head) })
		time.AfterFunc(300*time.Millisecond, func() { f.ack("b", head) })
		receipt, waited := f.await(point)
		assert.Equal(f, Confirmed, receipt.Status)
		assert.Equal(f, 300*time.Millisecond, waited)
	})
}

func TestAWriteCountsOnlyTheEdgesThatJoinedBeforeIt(t *testing.T) {
	withEdges(t, nil, func(f *fixture) {
		first := f.write()
		f.join("late")
		f.ack("unregistered", wire.Position{})
		receipt, _ := f.await(first)
		assert.Equal(f, Confirmed, receipt.Status)
		receipt, _ = f.await(f.write())
		assert.Equal(f, []string{"late"}, receipt.Pending)
	})
}

func TestAnAcknowledgementFromAnotherHistoryBeginsAnEpochAndConfirmsNothing(t *testing.T) {
	withEdges(t, []string{"a"}, func(f *fixture) {
		point := f.write()
		forked := f.head()
		forked.BatchID++
		f.ack("a", forked)
		receipt, _ := f.await(point)
		assert.Equal(f, Pending, receipt.Status)
		assert.NotEqual(f, point.Epoch, f.head().Epoch)

		next := f.write()
		f.ack("a", f.head())
		assert.Equal(f, Confirmed, f.get(next.Seq).Status)
		receipt, _ = f.await(point)
		assert.Equal(f, Pending, receipt.Status, "the new epoch does not confirm a waiting write of the old one")
	})
}

func TestAChangeThatIsLostOrUnknownHasNoReceipt(t *testing.T) {
	withEdges(t, []string{"a"}, func(f *fixture) {
		f.write()
		ahead := f.head()
		ahead.Seq += 5
		f.ack("a", ahead)
		want := map[int64]string{0: "receipt_not_found", 1: "", 2: "change_lost", 100: "receipt_not_found"}
		for seq, code := range want {
			_, err := f.issuer.Get(f.Context(), seq)
			assert.Equal(f, code, problem.Code(err), "change %d", seq)
		}
	})
}

func TestADeferredChangeIsConfirmedWithTheChangeThatCompletesIt(t *testing.T) {
	withEdges(t, []string{"a"}, func(f *fixture) {
		f.cdnState = "purged"
		seq := f.commit(func(ctx context.Context, tx *changelog.Tx) error {
			_, err := tx.Defer(ctx)
			return err
		}).Seq
		f.ack("a", f.head())
		want := Receipt{Seq: seq, Status: Pending, Pending: []string{}, Unreachable: []string{}, CDN: Pending}
		require.Equal(f, want, f.get(seq))

		f.commit(func(ctx context.Context, tx *changelog.Tx) error {
			tx.AppendBans(nil)
			return tx.CompleteDeferred(ctx, seq)
		})
		assert.Equal(f, []string{"a"}, f.get(seq).Pending)

		f.ack("a", f.head())
		want.Status = Confirmed
		want.CDN = "purged"
		assert.Equal(f, want, f.get(seq))
	})
}

func TestAReceiptShowsTheStateAtTheCDNs(t *testing.T) {
	tests := []struct {
		name  string
		kind  wire.Kind
		state string
		err   error
		want  string
	}{
		{name: "no CDN is affected", kind: wire.LinkChanged},
		{name: "a failing CDN", kind: wire.LinkChanged, state: "failing", want: "failing"},
		{name: "a state that cannot be read", kind: wire.LinkChanged, err: errors.New("down"), want: Pending},
		{name: "no CDN has a copy of a new link", kind: wire.LinkAdded, state: "failing"},
	}
	withEdges(t, nil, func(f *fixture) {
		for _, test := range tests {
			f.cdnState = test.state
			f.cdnErr = test.err
			receipt, _ := f.await(f.commit(func(_ context.Context, tx *changelog.Tx) error {
				tx.AppendLink(test.kind, link.Record{})
				return nil
			}))
			assert.Equal(f, test.want, receipt.CDN, test.name)
			assert.Equal(f, Confirmed, receipt.Status, "the CDNs do not affect the status")
		}
	})
}
