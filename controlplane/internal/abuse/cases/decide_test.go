package cases_test

import (
	"cmp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane/internal/abuse/abusetest"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/cases"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

const (
	none   = link.ModerationNone
	warn   = link.ModerationWarn
	review = link.ModerationReview
	block  = link.ModerationBlock
)

type fixture = abusetest.Fixture

// find has a detector report links under a subject.
func find(f *fixture, subject string, effect link.ModerationState, linkIDs ...int64) {
	f.Helper()
	finding := cases.Finding{Kind: cases.KindScanner, Subject: subject, Detector: "scanner", Effect: effect}
	require.NoError(f, f.Cases.AddFindingOnce(f.Context(), finding, linkIDs))
}

func newLink(f *fixture) int64 { return f.Create(abusetest.Member, "https://spam.example/") }

func TestAModeratorsActionsLeadToAState(t *testing.T) {
	for _, test := range []struct {
		actions   string
		effect    link.ModerationState
		open      bool
		decisions int
	}{
		{actions: "", effect: review, open: true, decisions: 1},
		{actions: "approve", effect: none, decisions: 2},
		{actions: "warn", effect: warn, decisions: 2},
		{actions: "block", effect: block, decisions: 2},
		{actions: "block block", effect: block, decisions: 2},
		{actions: "block approve", effect: none, decisions: 3},
		{actions: "undo", effect: none, decisions: 2},
		{actions: "block undo", effect: review, open: true, decisions: 3},
		{actions: "warn block undo", effect: warn, decisions: 4},
		{actions: "approve undo block", effect: block, decisions: 4},
	} {
		t.Run(cmp.Or(test.actions, "no action"), func(t *testing.T) {
			abusetest.Run(t, func(f *fixture) {
				id := newLink(f)
				find(f, "spam.example", review, id)
				f.Propagate()
				for action := range strings.FieldsSeq(test.actions) {
					f.Decide(1, action)
				}

				c := f.Case(1)
				assert.Equal(f, test.effect, c.Effect)
				assert.Equal(f, test.open, c.Open)
				assert.Len(f, c.Decisions, test.decisions)
				assert.True(f, c.Settled)
				assert.Equal(f, test.effect, f.State(id))
				assert.Equal(f, test.decisions, f.Count(`audit WHERE subject = 'case/1' AND action LIKE 'case.%'`))
			})
		})
	}
}

func TestARefusedDecisionChangesNothing(t *testing.T) {
	abusetest.Run(t, func(f *fixture) {
		find(f, "spam.example", review, newLink(f))
		f.Decide(1, "block")
		f.Decide(1, "undo")
		before := f.Case(1)
		refusal := func(actor accounts.Actor, id int64, action string, r cases.Ruling) string {
			_, err := f.Cases.Decide(f.Context(), actor, id, action, r)
			return problem.Code(err)
		}

		assert.Equal(f, "forbidden", refusal(abusetest.Member, 1, "approve", cases.Ruling{}))
		assert.Equal(f, "case_not_found", refusal(abusetest.Moderator, 2, "approve", cases.Ruling{}))
		assert.Equal(f, "nothing_to_undo", refusal(abusetest.Moderator, 1, "undo", cases.Ruling{}))
		assert.Equal(f, "count_changed", refusal(abusetest.Moderator, 1, "approve", cases.Ruling{Expect: new(2)}))
		assert.Equal(f, before, f.Case(1))
		assert.Empty(f, refusal(abusetest.Moderator, 1, "approve", cases.Ruling{Expect: new(1)}))
	})
}

func TestADecisionRecordsWhoMadeItWhenAndWhy(t *testing.T) {
	abusetest.Run(t, func(f *fixture) {
		find(f, "spam.example", review, newLink(f))
		time.Sleep(time.Hour)

		outcome, err := f.Cases.Decide(f.Context(), abusetest.Moderator, 1, "block", cases.Ruling{Reason: "phishing"})

		require.NoError(f, err)
		last := outcome.LastDecision()
		assert.Equal(f, "phishing", last.Reason)
		assert.Equal(f, abusetest.Moderator.Who, last.Who)
		assert.Equal(f, time.Hour, last.Time.Sub(outcome.Decisions[0].Time))
	})
}

func TestFindingsOnOneTopicShareTheOpenCase(t *testing.T) {
	abusetest.Run(t, func(f *fixture) {
		first := newLink(f)
		second := newLink(f)
		find(f, "spam.example", warn, first, first)
		f.Propagate()
		find(f, "spam.example", warn, first, second)
		find(f, "other.example", none, second)
		f.Propagate()

		assert.Equal(f, 2, f.Case(1).Links)
		assert.Len(f, f.Case(1).Decisions, 1)
		assert.Equal(f, warn, f.State(second))
		assert.Equal(f, 1, f.Case(2).Links)
	})
}

func TestAnApprovalStandsForItsLinksAndAnotherLinkOpensANewCase(t *testing.T) {
	abusetest.Run(t, func(f *fixture) {
		approved := newLink(f)
		find(f, "spam.example", block, approved)
		f.Decide(1, "approve")

		find(f, "spam.example", block, approved)
		assert.Equal(f, 1, f.Count(`cases`))

		later := newLink(f)
		find(f, "spam.example", block, approved, later)
		f.Propagate()
		assert.False(f, f.Case(1).Open)
		assert.True(f, f.Case(2).Open)
		assert.Equal(f, none, f.State(approved))
		assert.Equal(f, block, f.State(later))
	})
}

func TestALinkHasTheStrongestEffectOfItsCases(t *testing.T) {
	abusetest.Run(t, func(f *fixture) {
		id := newLink(f)
		find(f, "one", block, id)
		find(f, "two", warn, id)
		f.Propagate()
		assert.Equal(f, block, f.State(id))

		f.Decide(1, "approve")
		assert.Equal(f, warn, f.State(id))
		f.Decide(2, "approve")
		assert.Equal(f, none, f.State(id))
	})
}

func TestOnlyAPersonsDecisionEndsAutomaticAction(t *testing.T) {
	now := time.Unix(0, 0)
	c := cases.Finding{Kind: cases.KindReport, Detector: "reports"}.OpenCase(now)
	c.Escalate(warn, "reports", "many reports", now)
	assert.True(t, c.Open)
	assert.True(t, c.AllowsAutomaticAction())

	overruled := c
	overruled.Overruled = true
	assert.False(t, overruled.AllowsAutomaticAction())

	c.Decide(cases.Decision{Action: "undo", Open: true, Who: abusetest.Moderator.Who}, now)
	assert.False(t, c.AllowsAutomaticAction())
}

func TestALongHistoryKeepsTheFirstDecisionAndTheNewest(t *testing.T) {
	now := time.Unix(0, 0)
	c := cases.Finding{Reason: "first"}.OpenCase(now)
	for i := range 2 * cases.MaxDecisions {
		c.Decide(cases.Decision{Reason: strconv.Itoa(i)}, now)
	}

	assert.Len(t, c.Decisions, cases.MaxDecisions)
	assert.Equal(t, "first", c.Decisions[0].Reason)
	assert.Equal(t, strconv.Itoa(2*cases.MaxDecisions-1), c.LastDecision().Reason)
}
