package controlplane_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/testbed"
)

const anyURL = "https://example.com/"

func TestALinkReadsBackAsItWasWritten(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		const url, title = `https://example.com/?f[0]=a|b&t={x:1}&q=%2B\n`, `春季 🍕 '; DROP TABLE links; -- \`
		made := p.link("POST", "", fields{
			"url": url, "code": "活动/🍕", "title": title, "tags": []string{" sms ", "SMS", "sms", "", "促销", "007"},
			"expires_at": "2040-01-01T12:00:00.250+03:00",
		})
		expiry := time.Date(2040, 1, 1, 9, 0, 0, 250e6, time.UTC)
		want := testbed.Link{
			ID: made.ID, Domain: "sho.rt", Code: "活动/🍕", ShortURL: "https://sho.rt/%E6%B4%BB%E5%8A%A8/%F0%9F%8D%95",
			URL: url, Title: title, Tags: []string{"007", "SMS", "sms", "促销"}, State: "active", ExpiresAt: &expiry,
		}
		assert.Equal(t, want, p.link("GET", "/"+made.ID, nil))
		want.Receipt = testbed.Receipt{Seq: 2, Status: "confirmed", Pending: []string{}, Unreachable: []string{}}
		assert.Equal(t, want, made)
	})
}

func TestAnEditChangesOnlyWhatItNames(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		expired := fields{"url": anyURL, "tags": []string{"a"}, "expires_at": "2020-01-01T00:00:00Z"}
		path := "/" + p.link("POST", "", expired).ID
		edit := func(in fields) testbed.Link {
			answered := p.link("PATCH", path, in)
			answered.Receipt = testbed.Receipt{}
			require.Equal(t, answered, p.link("GET", path, nil))
			return answered
		}

		l := edit(fields{"title": "new"})
		assert.Equal(t, []any{"new", "expired", anyURL, []string{"a"}}, []any{l.Title, l.State, l.URL, l.Tags})
		l = edit(fields{"expires_at": nil, "tags": []string{"b", "c"}})
		assert.Equal(t, []any{"new", "active", []string{"b", "c"}}, []any{l.Title, l.State, l.Tags})
		assert.Nil(t, l.ExpiresAt)
		assert.Empty(t, edit(fields{"tags": nil}).Tags)

		first := p.link("POST", path+"/disable", fields{"reason": "spam"})
		again := p.link("POST", path+"/disable", nil)
		assert.Equal(t, first, again, "a second disable changes nothing, and has the same receipt")
		assert.Equal(t, "disabled", edit(fields{"url": anyURL + "x"}).State)
		assert.Equal(t, "spam", edit(fields{}).DisabledReason)
		l = p.link("POST", path+"/enable", nil)
		assert.Equal(t, []any{"active", ""}, []any{l.State, l.DisabledReason})

		assert.Equal(t, "deleted", p.link("DELETE", path, nil).State)
		for _, method := range []string{"GET", "DELETE"} {
			assert.Equal(t, "link_not_found", p.problemCode(method, "/links"+path, nil))
		}
	})
}

func TestCodesAreComparedByteForByte(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		codes := []string{"Sale", "sale", "🍕", "🍔", "e", "é", "7", "007", "7.0", "1e1", "10"}
		for _, code := range codes {
			assert.Equal(t, code, p.link("POST", "", fields{"url": anyURL, "code": code}).Code)
		}
		for _, code := range codes {
			assert.Equal(t, "code_taken", p.problemCode("POST", "/links", fields{"url": anyURL, "code": code}))
			found, _ := p.list("code=" + code)
			assert.Equal(t, []string{code}, found)
		}
	})
}

func TestOfFiftyCreatesWithOneCodeOneWins(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		planes := []*plane{p, start(t, p.cfg)}
		var (
			mu       sync.Mutex
			outcomes = map[string]int{}
			clients  sync.WaitGroup
		)
		for i := range 50 {
			clients.Go(func() {
				_, err := planes[i%2].Link(t.Context(), "POST", "", fields{"url": anyURL, "code": "race"})
				mu.Lock()
				defer mu.Unlock()
				outcomes[fmt.Sprint(err == nil, " ", problem.Code(err))]++
			})
		}
		clients.Wait()
		assert.Equal(t, map[string]int{"true ": 1, "false code_taken": 49}, outcomes)
	})
}

func TestAGeneratedCodeIsNeverGivenOutTwice(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		gone := p.link("POST", "", fields{"url": anyURL})
		kept := p.link("POST", "", fields{"url": anyURL})
		p.link("DELETE", "/"+gone.ID, nil)
		assert.Equal(t, "code_taken", p.problemCode("POST", "/links", fields{"url": anyURL, "code": gone.Code}))

		// A code counter that has been rolled back only costs a retry.
		_, err := p.db().ExecContext(t.Context(), `UPDATE code_counters SET next_number = 0`)
		require.NoError(t, err)
		p = p.restart(func(*controlplane.Config) {})
		fresh := p.link("POST", "", fields{"url": anyURL})
		assert.Regexp(t, `^[0-9A-Za-z]{6}$`, fresh.Code)
		assert.NotContains(t, []string{gone.Code, kept.Code}, fresh.Code)
	})
}

func TestABatchAnswersForEachLink(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		results, receipt, err := p.Batch(t.Context(), []fields{
			{"url": anyURL, "code": "a"}, {"url": "javascript:alert(1)"}, {"url": anyURL, "code": "a"}, {},
			{"url": anyURL, "expires_at": "tomorrow"}, {"url": anyURL, "code": "b", "expires_at": nil, "domain": nil},
		})
		require.NoError(t, err)
		var got []string
		for _, r := range results {
			got = append(got, fmt.Sprint(r.Status, " ", r.Code))
		}
		assert.Equal(
			t,
			[]string{"0 a", "422 url_scheme", "409 code_taken", "422 url_missing", "422 expires_at_invalid", "0 b"},
			got,
		)
		assert.Equal(t, int64(3), receipt.Seq)

		// This batch has the largest size that the API allows.
		batch := make([]fields, 1000)
		for i := range batch {
			batch[i] = fields{
				"url":  fmt.Sprintf("%s%04d?%s", anyURL, i, strings.Repeat("a&", 4083)),
				"tags": []string{"big"},
			}
		}
		results, _, err = p.Batch(t.Context(), batch)
		require.NoError(t, err)
		for _, i := range []int{0, 500, 999} {
			assert.Equal(t, batch[i]["url"], p.link("GET", "/"+results[i].ID, nil).URL)
		}
		assert.Equal(t, "batch_too_large", p.problemCode("POST", "/links/batch", fields{
			"links": append(batch, fields{}),
		}))
		codes, _ := p.list("tag=big&limit=1000")
		assert.Len(t, codes, 1000)
	})
}

func TestListsAreFilteredAndPaged(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		require.Empty(t, p.problemCode("POST", "/domains", fields{"domain": "go.example"}))
		ids := map[string]string{}
		for _, in := range []fields{
			{"code": "a", "tags": []string{"x", "y"}},
			{"code": "b", "tags": []string{"x"}},
			{"code": "c", "expires_at": "2020-01-01T00:00:00Z"},
			{"code": "d", "domain": "go.example", "tags": []string{"x"}},
			{"code": "e", "tags": []string{"x"}},
		} {
			in["url"] = anyURL
			l := p.link("POST", "", in)
			ids[l.Code] = l.ID
		}
		p.link("POST", "/"+ids["b"]+"/disable", nil)
		p.link("DELETE", "/"+ids["e"], nil)

		for query, want := range map[string]string{
			"":                                 "dcba",
			"tag=x":                            "dba",
			"tag=X":                            "",
			"domain=GO.example":                "d",
			"code=d":                           "d",
			"code=d&domain=sho.rt":             "",
			"state=active":                     "da",
			"state=disabled":                   "b",
			"state=expired":                    "c",
			"tag=x&state=active&domain=sho.rt": "a",
		} {
			got := ""
			cursor := ""
			for pages := 1; ; pages++ {
				codes, next := p.list(query + "&limit=1&cursor=" + cursor)
				if got, cursor = got+strings.Join(codes, ""), next; next == "" {
					assert.Equal(t, max(1, len(want)), pages, query)
					break
				}
			}
			assert.Equal(t, want, got, query)
		}
	})
}
