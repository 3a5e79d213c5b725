package controlplane_test

import (
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
)

// sendJSON makes an API call with a body as it is written, and returns the whole response.
func (p *plane) sendJSON(method, path, body string, headers ...string) testbed.Reply {
	headers = append(headers, "Authorization", "Bearer "+p.Key)
	reply, err := testbed.Send(p.Context(), method, p.URL+"/api/v1"+path, []byte(body), headers...)
	assert.NoError(p, err)
	return reply
}

// statusesAtOnce makes n calls at the same time, and counts their statuses.
func statusesAtOnce(n int, call func(i int) testbed.Reply) map[int]int {
	statuses := make([]int, n)
	var calls sync.WaitGroup
	for i := range n {
		calls.Go(func() { statuses[i] = call(i).Status })
	}
	calls.Wait()
	counts := map[int]int{}
	for _, status := range statuses {
		counts[status]++
	}
	return counts
}

func TestConcurrentUpsertsMakeOneLink(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		planes := []*plane{p}
		if p.cfg.MySQL != "" {
			planes = append(planes, start(t, p.cfg))
		}
		for id, code := range map[string]string{"generated": "", "custom": `, "code": "order"`} {
			statuses := statusesAtOnce(30, func(i int) testbed.Reply {
				body := fmt.Sprintf(`{"url": "https://example.com/%d"%s}`, i, code)
				return planes[i%len(planes)].sendJSON("PUT", "/links/external/"+id, body)
			})
			assert.Equal(t, map[int]int{201: 1, 200: 29}, statuses, id)
		}
		codes, _ := p.list("")
		assert.Len(t, codes, 2)
	})
}

func TestAnExternalIDIsUniqueInItsWorkspace(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		const id = "gid://shop/Order/a+b 100%订单"
		path := "/links/external/" + url.PathEscape(id)
		assert.Equal(t, "link_not_found", p.problemCode("GET", path, nil))
		assert.Equal(t, "url_missing", p.problemCode("PUT", path, fields{"title": "No destination"}))
		made := p.call("PUT", path, fields{"url": anyURL})
		assert.Equal(t, id, made["external_id"])
		p.call("PUT", path, fields{"title": "Order"})
		read := p.call("GET", path, nil)
		assert.Equal(t, []any{made["id"], anyURL, "Order"}, []any{read["id"], read["url"], read["title"]})

		assert.Equal(t, 412, p.sendJSON("PUT", path, `{"title": "Again"}`, "If-None-Match", "*").Status)
		p.runImport("overwrite=true", "url,external_id\nhttps://example.com/imported,"+id)
		assert.Equal(t, "https://example.com/imported", p.call("GET", path, nil)["url"])

		again := fields{"url": anyURL, "external_id": id}
		refused := p.refusal("POST", "/links", again)
		assert.Equal(t, []any{"external_id_taken", made["id"]}, []any{refused.Code, fmt.Sprint(refused.LinkID)})
		assert.Equal(t, "external_id_invalid", p.problemCode("PUT", path, fields{"external_id": "another"}))
		p.call("POST", "/links", fields{"url": anyURL, "external_id": strings.ToUpper(id)})
		sales := p.newWorkspace("Sales")
		assert.Equal(t, "link_not_found", sales.problemCode("GET", path, nil))
		results, _, err := sales.Batch(t.Context(), []fields{again, again})
		require.NoError(t, err)
		assert.Equal(t, []int{0, 409}, []int{results[0].Status, results[1].Status})

		p.call("DELETE", fmt.Sprint("/links/", made["id"]), nil)
		assert.NotEqual(t, made["id"], p.call("PUT", path, fields{"url": anyURL})["id"])
	})
}

func TestMetadataComesBackAsItWasSentAndInWebhooks(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		p = p.allowingLoopback()
		receiver := newWebhookReceiver(t)
		p.call("POST", "/webhooks", fields{"url": receiver.URL, "events": []string{"link.*"}})
		const body = `{"url": "https://example.com/",
			"metadata": {"n": 9007199254740993, "of": {"z": [1, null], "a": "订"}}}`
		const stored = `"metadata":{"n":9007199254740993,"of":{"z":[1,null],"a":"订"}}`
		made := p.sendJSON("PUT", "/links/external/7", body)
		assert.Contains(t, made.Body, stored)
		assert.Contains(t, p.sendJSON("GET", "/links/external/7", "").Body, stored)
		assert.Equal(t, made.Header.Get("ETag"), p.sendJSON("PUT", "/links/external/7", body).Header.Get("ETag"))

		path := fmt.Sprint("/links/", p.call("GET", "/links/external/7", nil)["id"])
		p.call("DELETE", path, nil)
		p.call("POST", path+"/restore", nil)
		events := receiver.await(p, "link.restored")
		assert.Equal(t, []string{"link.created", "link.deleted", "link.restored"}, typesOf(t, events))
		for _, event := range events {
			assert.Contains(t, string(event.body), stored)
			assert.Contains(t, string(event.body), `"external_id":"7"`)
		}

		tooLong := fields{"metadata": fields{"text": strings.Repeat("x", 4096)}}
		assert.Equal(t, "metadata_too_long", p.problemCode("PATCH", path, tooLong))
		assert.Equal(t, "request_invalid", p.problemCode("PATCH", path, fields{"metadata": []int{1}}))
		assert.NotContains(t, p.call("PATCH", path, fields{"metadata": nil}), "metadata")
	})
}

func TestOnlyOneEditWinsAnETag(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		path := "/links/" + p.link("POST", "", fields{"url": anyURL, "external_id": "7"}).ID
		old := p.sendJSON("GET", path, "").Header.Get("ETag")
		assert.Equal(t, old, p.call("GET", path, nil)["etag"])
		statuses := statusesAtOnce(20, func(i int) testbed.Reply {
			return p.sendJSON("PATCH", path, fmt.Sprintf(`{"title": "%d"}`, i), "If-Match", old)
		})
		assert.Equal(t, map[int]int{200: 1, 412: 19}, statuses)

		for _, call := range [][3]string{
			{"DELETE", path, ""},
			{"POST", path + "/disable", ""},
			{"POST", path + "/aliases", `{"code": "b"}`},
			{"PUT", "/links/external/7", `{"title": "stale"}`},
			{"PUT", "/links/external/absent", `{"url": "https://example.com/"}`},
		} {
			assert.Equal(t, 412, p.sendJSON(call[0], call[1], call[2], "If-Match", old).Status, call)
		}
		current := p.sendJSON("GET", path, "").Header.Get("ETag")
		for _, accepted := range []string{current, "W/" + current, old + ", " + current, "*"} {
			assert.Equal(t, 200, p.sendJSON("PATCH", path, `{}`, "If-Match", accepted).Status, accepted)
		}
	})
}
