package cases_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane/internal/abuse/abusetest"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
)

// createBatch makes as many links to spam.example as one step takes, which leaves their case to the job.
func createBatch(f *fixture) {
	ops := make([]links.Op, links.MaxBatch)
	for i := range ops {
		ops[i] = f.NewLink("https://spam.example/")
	}
	_, _, err := f.Links.Write(f.Context(), abusetest.Member, "", ops...)
	require.NoError(f, err)
}

func publishedBans(f *fixture) link.Bans {
	bans, err := origin.ReadBans(f.Context(), f.DB)
	require.NoError(f, err)
	return bans
}

func receiptStatus(f *fixture, seq int64) string {
	receipt, err := f.Receipts.Get(f.Context(), seq)
	require.NoError(f, err)
	return receipt.Status
}

func TestASmallTakedownIsSettledAtOnceAndCanBeUndone(t *testing.T) {
	abusetest.Run(t, func(f *fixture) {
		spam := newLink(f)
		innocent := f.Create(abusetest.Member, "https://innocent.example/")

		outcome := f.TakeDown("spam.example", false)
		assert.True(f, outcome.Settled)
		assert.Equal(f, 1, outcome.Links)
		assert.Equal(f, block, f.State(spam))
		assert.Equal(f, none, f.State(innocent))
		assert.Empty(f, publishedBans(f))

		f.Decide(outcome.ID, "undo")
		assert.Equal(f, none, f.State(spam))
	})
}

func TestRepeatingATakedownCanOnlyStrengthenIt(t *testing.T) {
	abusetest.Run(t, func(f *fixture) {
		id := newLink(f)
		f.TakeDown("spam.example", true)
		assert.Equal(f, warn, f.State(id))

		f.TakeDown("www.spam.example", false)
		f.TakeDown("spam.example", true)
		assert.Equal(f, block, f.State(id))
		assert.Equal(f, 1, f.Count(`cases`))
	})
}

func TestBlockingAgainCollectsTheLinksThatWereMadeMeanwhile(t *testing.T) {
	abusetest.Run(t, func(f *fixture) {
		f.TakeDown("spam.example", false)
		f.Decide(1, "approve")
		id := newLink(f)

		assert.Equal(f, 1, f.Decide(1, "block").Links)
		assert.Equal(f, block, f.State(id))
	})
}

func TestALargeBlockIsABanUntilEachLinkHasIt(t *testing.T) {
	abusetest.Run(t, func(f *fixture) {
		createBatch(f)
		newLink(f)

		outcome := f.TakeDown("spam.example", false)
		assert.False(f, outcome.Settled)
		assert.Equal(f, receipts.Confirmed, outcome.Receipt.Status)
		assert.Equal(f, link.Bans{{Pattern: "spam.example"}}, publishedBans(f))
		assert.Zero(f, f.Count(`links WHERE hold <> 0`))

		f.Propagate()
		assert.True(f, f.Case(1).Settled)
		assert.Equal(f, links.MaxBatch+1, f.Count(`links WHERE hold = ?`, int8(block)))
		assert.Empty(f, publishedBans(f))
	})
}

func TestUndoingALargeBlockWithdrawsItsBanAtOnce(t *testing.T) {
	abusetest.Run(t, func(f *fixture) {
		createBatch(f)
		f.TakeDown("spam.example", false)

		f.Decide(1, "undo")
		assert.Empty(f, publishedBans(f))
		f.Propagate()
		assert.Zero(f, f.Count(`links WHERE hold <> 0`))
	})
}

func TestAReceiptIsPendingWhileAnEffectGoesLinkByLink(t *testing.T) {
	abusetest.Run(t, func(f *fixture) {
		createBatch(f)

		receipt := f.TakeDown("spam.example", true).Receipt
		assert.Empty(f, publishedBans(f))
		assert.Equal(f, receipts.Pending, receiptStatus(f, receipt.Seq))

		f.Propagate()
		assert.Equal(f, receipts.Confirmed, receiptStatus(f, receipt.Seq))
	})
}

func TestAStepFromAnEarlierRoundDoesNotSettleTheCase(t *testing.T) {
	abusetest.Run(t, func(f *fixture) {
		first := newLink(f)
		second := newLink(f)
		find(f, "spam.example", block, first)
		stale := f.Case(1)
		find(f, "spam.example", block, second)

		require.NoError(f, f.Cases.PropagateStep(f.Context(), stale))
		assert.False(f, f.Case(1).Settled)

		f.Propagate()
		assert.True(f, f.Case(1).Settled)
	})
}

func TestAStepThatADecisionHasOvertakenDoesNoHarm(t *testing.T) {
	abusetest.Run(t, func(f *fixture) {
		id := newLink(f)
		find(f, "spam.example", block, id)
		stale := f.Case(1)
		f.Decide(1, "approve")

		require.NoError(f, f.Cases.PropagateStep(f.Context(), stale))
		assert.Equal(f, none, f.State(id))
	})
}

func TestEachWorkspaceIsNotifiedOfEachEffectOnce(t *testing.T) {
	abusetest.Run(t, func(f *fixture) {
		notices := func(workspace int64) int {
			return f.Count(`audit WHERE action = 'links.moderate' AND workspace_id = ?`, workspace)
		}
		find(f, "spam.example", block, newLink(f), newLink(f), f.Create(abusetest.Outsider, "https://spam.example/"))
		f.Propagate()
		f.Decide(1, "block")
		assert.Equal(f, []int{1, 1}, []int{notices(1), notices(2)})

		f.Decide(1, "approve")
		assert.Equal(f, []int{2, 2}, []int{notices(1), notices(2)})
	})
}
