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

// burst sends a minute's visits to a link, each from one of so many networks and user agents.
func (s *sender) burst(l testbed.Link, visits, networks, agents int, bot string) {
	random := rand.New(rand.NewPCG(1, 1))
	minute := time.Now().Truncate(time.Minute)
	for range visits {
		with := labels{
			wire.Browser:   "Safari",
			wire.OS:        "iOS",
			wire.UserAgent: fmt.Sprint("Phone ", random.IntN(agents)),
		}
		if random.IntN(10) == 0 || bot != "" { // a viral link draws previews, too
			with = labels{wire.Bot: cmp.Or(bot, "crawler")}
		}
		s.click(l, minute, 1, with)
	}
	batch := s.log.Cut()
	for i := range batch.Clicks {
		n := int(float64(networks) * math.Pow(random.Float64(), 3)) // some networks are far larger than others
		batch.Clicks[i].Network = visitor.Mask(netip.AddrFrom4([4]byte{81, byte(n >> 8), byte(n), 1}))
	}
	s.publish(batch.Encode())
	s.await("traffic")
}

func TestAViralBurstIsLeftAloneAndAFloodOnlyFlaggedUnlessTheAdminSaysSo(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		s := p.sender()
		named := func(code string) testbed.Link { return p.link("POST", "", fields{"url": anyURL, "code": code}) }
		viral := named("viral")
		slow := named("slow")
		flooded := named("flooded")
		scripted := named("scripted")
		s.burst(viral, 8000, 900, 400, "")
		s.burst(slow, 300, 1, 1, "")
		s.burst(flooded, 8000, 2, 3, "")
		s.burst(scripted, 2000, 900, 1, "script")
		flags := []string{"traffic https://sho.rt/flooded none 1", "traffic https://sho.rt/scripted none 1"}
		p.awaitQueue(flags...)
		assert.Equal(t, "active active active active", p.states(viral, slow, flooded, scripted))

		p.policy(fields{"traffic_action": "block"})
		again := named("again")
		exempt := named("exempt")
		carrier := named("carrier")
		stopped := named("stopped")
		p.call("PATCH", "/standings", fields{"link": exempt.ShortURL, "exempt": true})
		s.burst(again, 8000, 900, 400, "")
		s.burst(exempt, 2000, 1, 1, "")
		s.burst(carrier, 4000, 2, 400, "") // an SMS blast, through one carrier's gateways
		s.burst(stopped, 2000, 1, 1, "")
		path := p.awaitQueue(
			append(flags, "traffic https://sho.rt/carrier none 1", "traffic https://sho.rt/stopped block 1")...)
		p.eventually(func() bool { return p.states(again, exempt, carrier, stopped) == "active active active blocked" })
		p.call("POST", path+"/undo", nil)
		s.burst(stopped, 2000, 1, 1, "")
		assert.Equal(t, "active", p.states(stopped))
	})
}
