package controlplane_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/edgelink/edgelink/internal/testbed"
	"github.com/edgelink/edgelink/internal/visitor"
	"github.com/edgelink/edgelink/internal/wire"
)

// sendBurst publishes one minute's visits to a link, spread over the given numbers of networks and user agents.
func (s *clickSender) sendBurst(l testbed.Link, visits, networks, agents int, bot string) {
	random := rand.New(rand.NewPCG(1, 1))
	minute := time.Now().Truncate(time.Minute)
	for range visits {
		with := labels{
			wire.Browser:   "Safari",
			wire.OS:        "iOS",
			wire.UserAgent: fmt.Sprint("Phone ", random.IntN(agents)),
		}
		// A viral link also attracts preview bots.
		if random.IntN(10) == 0 || bot != "" {
			with = labels{wire.Bot: cmp.Or(bot, "crawler")}
		}
		s.click(l, minute, 1, with)
	}
	batch := s.log.Cut()
	for i := range batch.Clicks {
		// Some networks are far larger than others.
		n := int(float64(networks) * math.Pow(random.Float64(), 3))
		batch.Clicks[i].Network = visitor.Mask(netip.AddrFrom4([4]byte{81, byte(n >> 8), byte(n), 1}))
	}
	s.publish(batch.Encode())
	s.awaitConsumer("traffic")
}

func TestAViralBurstIsLeftAloneAndAFloodOnlyFlaggedUnlessTheAdminSaysSo(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		s := p.newClickSender()
		named := func(code string) testbed.Link { return p.link("POST", "", fields{"url": anyURL, "code": code}) }
		viral := named("viral")
		slow := named("slow")
		flooded := named("flooded")
		scripted := named("scripted")
		s.sendBurst(viral, 8000, 900, 400, "")
		s.sendBurst(slow, 300, 1, 1, "")
		s.sendBurst(flooded, 8000, 2, 3, "")
		s.sendBurst(scripted, 2000, 900, 1, "script")
		flags := []string{"traffic https://sho.rt/flooded none 1", "traffic https://sho.rt/scripted none 1"}
		p.awaitOpenCases(flags...)
		assert.Equal(t, "active active active active", p.linkStates(viral, slow, flooded, scripted))

		p.setPolicy(fields{"traffic_action": "block"})
		again := named("again")
		exempt := named("exempt")
		carrier := named("carrier")
		stopped := named("stopped")
		p.call("PATCH", "/standings", fields{"link": exempt.ShortURL, "exempt": true})
		s.sendBurst(again, 8000, 900, 400, "")
		s.sendBurst(exempt, 2000, 1, 1, "")
		// These visits resemble an SMS campaign that is opened through one carrier's gateways.
		s.sendBurst(carrier, 4000, 2, 400, "")
		s.sendBurst(stopped, 2000, 1, 1, "")
		path := p.awaitOpenCases(
			append(flags, "traffic https://sho.rt/carrier none 1", "traffic https://sho.rt/stopped block 1")...)
		p.eventually(func() bool {
			return p.linkStates(again, exempt, carrier, stopped) == "active active active blocked"
		})
		p.call("POST", path+"/undo", nil)
		s.sendBurst(stopped, 2000, 1, 1, "")
		assert.Equal(t, "active", p.linkStates(stopped))
	})
}
