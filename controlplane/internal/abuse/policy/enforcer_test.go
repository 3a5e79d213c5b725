package policy_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane/internal/abuse"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/abusetest"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/policy"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/takedown"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/patch"
	"github.com/edgelink/edgelink/internal/problem"
)

type fixture = abusetest.Fixture

const destination = "https://new.example/"

func TestANewHostWaitsForApprovalUnlessItsCreatorIsTrusted(t *testing.T) {
	abusetest.Run(t, func(f *fixture) {
		f.SetPolicy(`{"review_new_hosts": true}`)
		f.SetStanding(`{"workspace": "other", "trusted": true}`)
		assert.Equal(f, link.ModerationNone, f.State(f.Create(abusetest.Outsider, "https://trusted.example/")))
		assert.Equal(f, link.ModerationNone, f.State(f.Create(abusetest.Moderator, "https://moderator.example/")))

		first := f.Create(abusetest.Member, destination)
		second := f.Create(abusetest.Member, destination)
		assert.Equal(f, link.ModerationReview, f.State(second))
		assert.Equal(f, 2, f.Case(1).Links)
		_, err := f.Write(
			abusetest.Member,
			links.Op{ID: first, Fields: links.Fields{URL: patch.Set(destination + "x")}},
		)
		assert.Equal(f, "link_in_review", problem.Code(err))

		f.Decide(1, "approve")
		assert.Equal(f, link.ModerationNone, f.State(first))
		assert.Equal(f, link.ModerationNone, f.State(f.Create(abusetest.Member, destination)))
	})
}

func TestATakedownAppliesToNewLinksUntilItIsLifted(t *testing.T) {
	abusetest.Run(t, func(f *fixture) {
		f.TakeDown("new.example", true)
		assert.Equal(f, link.ModerationWarn, f.State(f.Create(abusetest.Member, destination)))
		assert.Equal(f, 1, f.Case(1).Links)

		f.Decide(1, "block")
		assert.Equal(f, "destination_blocked", f.Refusal(abusetest.Member, destination))
		f.Decide(1, "approve")
		assert.Empty(f, f.Refusal(abusetest.Member, destination))
	})
}

func TestAWorkspaceThatIsTakenDownMakesNoLinks(t *testing.T) {
	abusetest.Run(t, func(f *fixture) {
		request := takedown.Takedown{Target: takedown.Target{Party: abuse.Party{Workspace: "other"}}}
		_, err := f.Moderation.TakeDown(f.Context(), abusetest.Moderator, request)
		require.NoError(f, err)

		assert.Equal(f, "creator_blocked", f.Refusal(abusetest.Outsider, destination))
		assert.Empty(f, f.Refusal(abusetest.Member, destination))
	})
}

func TestAQuotaCountsEarlierLinksAndADeleteFreesIt(t *testing.T) {
	abusetest.Run(t, func(f *fixture) {
		earlier := f.Create(abusetest.Member, destination)
		f.SetStanding(`{"workspace": "default", "max_links": 2}`)
		assert.Empty(f, f.Refusal(abusetest.Member, destination))
		assert.Equal(f, "quota_exceeded", f.Refusal(abusetest.Member, destination))
		assert.Empty(f, f.Refusal(abusetest.Outsider, destination))

		_, err := f.Write(abusetest.Member, links.Op{ID: earlier, Delete: true})
		require.NoError(f, err)
		assert.Empty(f, f.Refusal(abusetest.Member, destination))
	})
}

func TestADailyQuotaIsFreedOnlyAtMidnight(t *testing.T) {
	abusetest.Run(t, func(f *fixture) {
		f.SetStanding(`{"workspace": "default", "max_links_per_day": 1}`)
		_, err := f.Write(abusetest.Member, links.Op{ID: f.Create(abusetest.Member, destination), Delete: true})
		require.NoError(f, err)

		time.Sleep(24*time.Hour - time.Minute)
		assert.Equal(f, "daily_quota_exceeded", f.Refusal(abusetest.Member, destination))
		time.Sleep(time.Minute)
		assert.Empty(f, f.Refusal(abusetest.Member, destination))
	})
}

func TestARateLimitRefillsOverTimeAndSparesModerators(t *testing.T) {
	abusetest.Run(t, func(f *fixture) {
		f.SetPolicy(`{"key_rate": 2}`)
		refusal := func(actor accounts.Actor, n int) string {
			return problem.Code(f.Enforcer.AllowRate(f.Context(), actor, n))
		}
		assert.Equal(f, "batch_too_large", refusal(abusetest.Member, 3))
		assert.Empty(f, refusal(abusetest.Member, 2))
		assert.Equal(f, "rate_limited", refusal(abusetest.Member, 1))
		assert.Empty(f, refusal(abusetest.Member, 0))
		assert.Empty(f, refusal(abusetest.Outsider, 1))
		assert.Empty(f, refusal(abusetest.Moderator, 100))

		time.Sleep(30 * time.Second)
		assert.Empty(f, refusal(abusetest.Member, 1))
	})
}

func TestAnotherControlPlanesChangeReachesTheCacheWithinASecond(t *testing.T) {
	abusetest.Run(t, func(f *fixture) {
		cachedRate := func() int {
			rules, err := f.Enforcer.CachedRules(f.Context())
			require.NoError(f, err)
			return rules.KeyRate
		}
		before := cachedRate()
		_, err := f.DB.ExecContext(f.Context(), `UPDATE policy SET version = 2, body = '{"key_rate": 7}'`)
		require.NoError(f, err)

		assert.Equal(f, before, cachedRate())
		time.Sleep(time.Second)
		assert.Equal(f, 7, cachedRate())
	})
}

func TestAFeedBlocksExistingLinksOnceNothingShieldsThem(t *testing.T) {
	abusetest.Run(t, func(f *fixture) {
		sweep := func() {
			require.NoError(f, f.Feeds.Job().Do(f.Context()))
			f.Propagate()
		}
		listed := f.Create(abusetest.Member, destination)
		exempt := f.Create(abusetest.Outsider, destination)
		allowed := f.Create(abusetest.Member, "https://allowed.example/")
		allowance := policy.Listing{Patterns: []string{"allowed.example"}}
		_, err := f.Editor.AddToList(f.Context(), abusetest.Moderator, "allow", allowance)
		require.NoError(f, err)
		f.SetStanding(`{"workspace": "other", "exempt": true}`)

		_, err = f.Feeds.Upload(
			f.Context(),
			abusetest.Admin,
			"bad",
			"",
			strings.NewReader("new.example\nallowed.example"),
		)
		require.NoError(f, err)
		sweep()
		assert.Equal(f, link.ModerationBlock, f.State(listed))
		assert.Equal(f, 1, f.Count(`links WHERE hold <> 0`))

		f.SetStanding(`{"workspace": "other", "exempt": null}`)
		sweep()
		assert.Equal(f, link.ModerationBlock, f.State(exempt))

		_, err = f.Editor.RemoveFromList(f.Context(), abusetest.Moderator, "allow", allowance)
		require.NoError(f, err)
		sweep()
		assert.Equal(f, link.ModerationBlock, f.State(allowed))

		_, err = f.Feeds.RemoveFeed(f.Context(), abusetest.Admin, "bad", "")
		require.NoError(f, err)
		f.Propagate()
		assert.Zero(f, f.Count(`links WHERE hold <> 0`))
	})
}
