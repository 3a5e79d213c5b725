package controlplane_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/testbed"
	"github.com/edgelink/edgelink/internal/wire"
)

// A scriptedEdge sends the heartbeats that a test dictates.
type scriptedEdge struct {
	*plane
	nats *nats.Conn
	last wire.Heartbeat
}

func (p *plane) scriptedEdge(name string, features []string) *scriptedEdge {
	nc, err := nats.Connect("", nats.InProcessServer(p.cfg.NATSServer))
	require.NoError(p, err)
	p.Cleanup(nc.Close)
	report := wire.Heartbeat{Edge: name, Name: name, Version: wire.Version, MaxStale: time.Hour, Features: features}
	return &scriptedEdge{plane: p, nats: nc, last: report}
}

func (e *scriptedEdge) send() {
	assert.NoError(e, e.nats.Publish(wire.HeartbeatsSubject, plainjson.Encode(e.last)))
	assert.NoError(e, e.nats.Flush())
}

func (e *scriptedEdge) askToJoin() {
	e.last.Join = true
	e.send()
	e.last.Join = false
}

func (e *scriptedEdge) registered() bool {
	_, registered, err := origin.ReadHeadForEdge(e.Context(), e.db(), e.last.Edge)
	return err == nil && registered
}

func (e *scriptedEdge) join() *scriptedEdge {
	e.askToJoin()
	e.eventually(e.registered)
	return e
}

func (e *scriptedEdge) acknowledge(at wire.Position) {
	e.last.Position = at
	e.send()
}

func (p *plane) head() wire.Position {
	head, err := origin.ReadHead(p.Context(), p.db())
	assert.NoError(p, err)
	return head.Position
}

func (p *plane) confirmed(seq int64) bool {
	var receipt testbed.Receipt
	assert.NoError(p, p.Call(p.Context(), "GET", fmt.Sprint("/api/v1/receipts/", seq), nil, &receipt))
	return receipt.Status == "confirmed"
}

func TestAnAcknowledgementFromAnotherHistoryConfirmsNothing(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		first := p.link("POST", "", fields{"url": anyURL})
		second := p.link("POST", "", fields{"url": anyURL})
		edge := p.scriptedEdge("edge", link.KnownFeatures()).join()
		forked := p.head()
		forked.BatchID++
		p.link("POST", "", fields{"url": anyURL})

		edge.acknowledge(forked)
		p.eventually(func() bool {
			assert.False(t, p.confirmed(first.Receipt.Seq))
			return p.head().Epoch != forked.Epoch
		})
		assert.False(t, p.confirmed(second.Receipt.Seq))
		assert.Equal(t, "change_lost", p.problemCode("GET", fmt.Sprint("/receipts/", forked.Seq+2), nil))

		edge.acknowledge(p.head())
		p.eventually(func() bool { return p.confirmed(second.Receipt.Seq) })
	})
}

func TestAWaitingWriteIsNotConfirmedByALostPosition(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		made := p.link("POST", "", fields{"url": anyURL})
		edge := p.scriptedEdge("edge", link.KnownFeatures()).join()
		before := p.head()
		edge.acknowledge(before)

		var reporting sync.WaitGroup
		reporting.Go(func() {
			assert.Eventually(t, func() bool { return p.head().Seq > before.Seq }, time.Minute, time.Millisecond)
			edge.acknowledge(wire.Position{Epoch: before.Epoch, Seq: before.Seq + 3, BatchID: 1})
		})
		disabled := p.link("POST", "/"+made.ID+"/disable", nil)
		reporting.Wait()
		assert.NotEqual(t, "confirmed", disabled.Receipt.Status)
	})
}

func TestAJoiningEdgeHoldsUpNoAcknowledgement(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		made := p.link("POST", "", fields{"url": anyURL})
		edge := p.scriptedEdge("edge", nil).join()
		newcomer := p.scriptedEdge("newcomer", nil)
		head := p.head()
		lock, err := p.db().BeginTx(t.Context(), nil)
		require.NoError(t, err)
		defer func() { _ = lock.Rollback() }()
		_, err = lock.ExecContext(t.Context(), `UPDATE change_head SET seq = seq`)
		require.NoError(t, err)

		// Each of these join requests would wait ten seconds for the lock.
		for range 10 {
			newcomer.askToJoin()
		}
		edge.acknowledge(head)
		p.eventually(func() bool { return p.confirmed(made.Receipt.Seq) })

		require.NoError(t, lock.Rollback())
		newcomer.join()
	})
}

func TestAFeatureThatAnEdgeLacksIsRefusedWithItsName(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		rules := fields{"url": anyURL, "rules": []fields{{"country": "CN", "url": anyURL}}}
		earlier := p.link("POST", "", rules)
		plain := p.link("POST", "", fields{"url": anyURL})
		fewer := slices.DeleteFunc(link.KnownFeatures(), func(f string) bool { return f == "rules.country" })
		p.scriptedEdge("first-release", nil).join()
		old := p.scriptedEdge("old-edge", fewer).join()

		_, err := p.Link(t.Context(), "POST", "", rules)
		assert.Equal(t, "edge_too_old", problem.Code(err))
		assert.ErrorContains(t, err, "rules.country needs a newer release on these edges: old-edge;")
		assert.Equal(t, "edge_too_old", p.problemCode("PATCH", "/links/"+plain.ID, rules))
		p.link("PATCH", "/"+earlier.ID, fields{"title": "It has the feature already"})

		old.last.Features = link.KnownFeatures()
		p.eventually(func() bool {
			old.send()
			return p.problemCode("PATCH", "/links/"+plain.ID, rules) == ""
		})
	})
}
