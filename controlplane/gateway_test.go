package controlplane_test

import (
	"bufio"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/gatewayapi"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/ratelimit"
	"github.com/edgelink/edgelink/internal/testbed"
	"github.com/edgelink/edgelink/internal/wire"
)

// A gatewayClient makes the requests of a joined edge, as a test dictates.
type gatewayClient struct {
	*plane
	credential string
}

func (p *plane) newGatewayClient() gatewayClient { return gatewayClient{p, rand.Text()} }

// joinedClient returns a client that has joined, and is registered.
func (p *plane) joinedClient(name string) gatewayClient {
	token, err := p.NewJoinToken(p.Context())
	require.NoError(p, err)
	c := p.newGatewayClient()
	require.Empty(p, c.refusal(gatewayapi.Join.Path(), gatewayapi.JoinRequest{Token: token, Name: name}))
	c.heartbeat(wire.Heartbeat{Join: true})
	p.eventually(func() bool { return p.edgeNames()[c.id()] != "" })
	return c
}

func (c gatewayClient) id() string { return gatewayapi.EdgeID(c.credential) }

// post sends bytes as they are, and anything else as JSON.
func (c gatewayClient) post(path string, in any) testbed.Reply {
	body, isBytes := in.([]byte)
	if !isBytes {
		body = plainjson.Encode(in)
	}
	r, err := testbed.Send(c.Context(), "POST", c.URL+path, body, "Authorization", "Bearer "+c.credential)
	assert.NoError(c, err)
	return r
}

// refusal returns the code of the problem that a request gets, or "".
func (c gatewayClient) refusal(path string, in any) string {
	r := c.post(path, in)
	var p problem.Problem
	if r.Status != http.StatusOK {
		assert.NoError(c, json.Unmarshal([]byte(r.Body), &p), r.Body)
	}
	return p.Code
}

func (c gatewayClient) heartbeat(h wire.Heartbeat) {
	h.MaxStale = time.Hour
	h.Features = []string{strings.Repeat("unknown", 2000)} // The gateway must not believe this.
	assert.Empty(c, c.refusal(gatewayapi.MessagesPath+wire.HeartbeatsSubject, h))
}

// edgeNames returns the names of the registered edges, by id.
func (p *plane) edgeNames() map[string]string {
	var list struct{ Edges []struct{ ID, Name string } }
	assert.NoError(p, p.Call(p.Context(), "GET", "/api/v1/edges", nil, &list))
	names := map[string]string{}
	for _, e := range list.Edges {
		names[e.ID] = e.Name
	}
	return names
}

func TestOnlyAValidTokenLetsAnEdgeJoin(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		created := p.call("POST", "/edge-tokens", fields{"name": "group"})
		token := created["token"].(string)
		assert.Equal(
			t,
			"EDGELINK_JOIN_TOKEN="+token+" edgelink-edge --join https://admin.example --nginx",
			created["command"],
		)
		join := func(c gatewayClient, token string) string {
			return c.refusal(gatewayapi.Join.Path(), gatewayapi.JoinRequest{Token: token, Name: "edge"})
		}
		first := p.newGatewayClient()
		assert.Equal(t, gatewayapi.EdgeUnknown, first.refusal(gatewayapi.ReadHead.Path(), nil))
		assert.Equal(t, gatewayapi.TokenRefused, join(first, p.Key))
		assert.Equal(t, "credential_missing", join(gatewayClient{p, "guessable"}, token))
		assert.Empty(t, join(first, token))
		assert.Empty(t, join(p.newGatewayClient(), token))

		_, err := p.db().ExecContext(t.Context(), `UPDATE edge_tokens SET expires_at = 1`)
		require.NoError(t, err)
		assert.Equal(t, gatewayapi.TokenRefused, join(p.newGatewayClient(), token))
		assert.Empty(t, first.refusal(gatewayapi.ReadHead.Path(), nil), "an edge outlives its token")

		edges := p.call("GET", "/edge-tokens", nil)["tokens"].([]any)[0].(fields)["edges"].([]any)
		require.Len(t, edges, 2)
		assert.NotEqual(t, edges[0].(fields)["name"], edges[1].(fields)["name"])
		assert.NotContains(t, fmt.Sprint(p.call("GET", "/edge-tokens", nil), p.log), token)
		for _, secret := range []string{token, first.credential} {
			err := testbed.API{URL: p.URL, Key: secret}.Call(t.Context(), "GET", "/api/v1/links", nil, nil)
			assert.Equal(t, "key_invalid", problem.Code(err))
		}
	})
}

func TestAJoinedEdgeSpeaksOnlyForItself(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		other := p.scriptedEdge("other", link.KnownFeatures()).join()
		c := p.joinedClient("other")
		assert.Equal(t, "other-"+c.id()[:8], p.edgeNames()[c.id()])

		l := p.link("POST", "", fields{"url": anyURL, "forward_path": true})
		head := p.head()
		c.heartbeat(wire.Heartbeat{Edge: "other", Name: "other", Position: head})
		p.consistently(func() bool { return !p.confirmed(l.Receipt.Seq) })
		other.acknowledge(head)
		p.eventually(func() bool { return p.confirmed(l.Receipt.Seq) })

		future := wire.Position{Epoch: head.Epoch, Seq: head.Seq + 1000, BatchID: 1}
		c.heartbeat(wire.Heartbeat{Position: future, Lost: future})
		next := p.create(anyURL)
		other.acknowledge(p.head())
		assert.Equal(t, head.Epoch, p.head().Epoch, "no epoch begins on its word")
		assert.False(t, p.confirmed(next.Receipt.Seq))

		assert.Equal(t, "request_invalid", c.refusal(gatewayapi.MessagesPath+wire.ChangesSubject, fields{}))
		ofControlPlane := &wire.ClickBatch{LogID: "demo-1", Probe: 1}
		assert.Equal(
			t,
			"request_invalid",
			c.refusal(gatewayapi.MessagesPath+wire.ClicksSubject, ofControlPlane.Encode()),
		)
		signIns := gatewayapi.TokenRequest{N: -1, Buckets: []ratelimit.Bucket{{Name: "sign-in all a", PerMinute: 1}}}
		assert.Equal(t, "request_invalid", c.refusal(gatewayapi.TakeTokens.Path(), signIns))
		toChanges := gatewayapi.InspectReply{ReplyTo: wire.ChangesSubject, Contents: []byte("{}")}
		assert.Equal(t, "request_invalid", c.refusal(gatewayapi.ReplyToInspect.Path(), toChanges))
		assert.Equal(t, "request_invalid", c.refusal(gatewayapi.ReadLinks.Path(), []link.Key{}))
	})
}

func TestAJoinedEdgesClicksAreCountedUnderItsOwnName(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	l := p.create(anyURL)
	c := p.joinedClient("honest")
	id, err := strconv.ParseInt(l.ID, 10, 64)
	require.NoError(t, err)
	click := wire.Click{Time: time.Now().UnixMilli()}
	click.Dimensions[wire.Edge] = 1
	batch := &wire.ClickBatch{
		LogID:   "1-abcdefghijklmnop",
		Range:   wire.Range{To: 1},
		Links:   []wire.ClickedLink{{ID: id, Key: link.Key{Domain: 1, Code: l.Code}, Target: l.URL}},
		Strings: []string{"", "another-edge"},
		Clicks:  []wire.Click{click},
	}
	require.Empty(t, c.refusal(gatewayapi.MessagesPath+wire.ClicksSubject, batch.Encode()))
	stats := func() string { return fmt.Sprint(p.call("GET", "/links/"+l.ID+"/stats", nil)) }
	p.eventually(func() bool { return strings.Contains(stats(), "honest") })
	assert.NotContains(t, stats(), "another-edge")
}

func TestJoinedEdgesShareTheirRateLimits(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	request := gatewayapi.TokenRequest{N: 1, Buckets: []ratelimit.Bucket{{Name: "link 1", PerMinute: 1}}}
	var waits []bool
	for _, name := range []string{"first", "second"} {
		var reply gatewayapi.TokenReply
		require.NoError(
			t,
			json.Unmarshal([]byte(p.joinedClient(name).post(gatewayapi.TakeTokens.Path(), request).Body), &reply),
		)
		waits = append(waits, reply.Wait > 0)
	}
	assert.Equal(t, []bool{false, true}, waits)
}

func TestAJoinedEdgeGetsNoTitlesNotesOrTagsAndItsStreamEndsWhenItIsRevoked(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		l := p.link("POST", "", fields{"url": "https://example.com/a", "title": "private", "notes": "private"})
		c := p.joinedClient("edge")
		req, err := http.NewRequestWithContext(t.Context(), "POST", p.URL+gatewayapi.EventsPath, nil)
		require.NoError(t, err)
		req.Header.Set("Authorization", "Bearer "+c.credential)
		res, err := new(http.Client).Do(req)
		require.NoError(t, err)
		defer res.Body.Close()
		p.link("PATCH", "/"+l.ID, fields{"url": "https://example.com/b", "tags": []string{"private"}})
		events := bufio.NewScanner(res.Body)
		for events.Scan() && !strings.Contains(events.Text(), "example.com/b") {
			assert.NotContains(t, events.Text(), "private")
		}

		for _, text := range []string{
			events.Text(),
			c.post(gatewayapi.ReadBatches.Path(), l.Receipt.Seq-1).Body,
			c.post(gatewayapi.ReadLinkPages.Path(), math.MaxInt64).Body,
			c.post(gatewayapi.ReadLinks.Path(), []link.Key{{Domain: 1, Code: l.Code}}).Body,
		} {
			assert.Contains(t, text, "example.com/b")
			assert.NotContains(t, text, "private")
		}

		p.call("POST", "/edges/"+c.id()+"/revoke", nil)
		_, err = io.Copy(io.Discard, res.Body)
		assert.NoError(t, err)
		assert.Equal(t, gatewayapi.EdgeRevoked, c.refusal(gatewayapi.ReadDomains.Path(), nil))
		assert.Empty(t, p.edgeNames())
	})
}

func TestAHeartbeatThatWasOvertakenIsIgnored(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	c := p.joinedClient("edge")
	before := p.head()
	l := p.create(anyURL)
	c.heartbeat(wire.Heartbeat{Run: 1, Number: 2, Position: p.head()})
	p.eventually(func() bool { return p.confirmed(l.Receipt.Seq) })
	c.heartbeat(wire.Heartbeat{Run: 1, Number: 1, Position: before})
	p.consistently(func() bool { return p.confirmed(l.Receipt.Seq) })
}
