package ship

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/edgelink/edgelink/edge/internal/spool"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/wire"
)

func TestOnlyWhatAProbeHasOvertakenIsSentAgain(t *testing.T) {
	applied := func(to, probe int64) origin.ClickLog {
		return origin.ClickLog{Applied: wire.Ranges{{To: to}}, Probe: probe}
	}
	p := &parcel{File: new(spool.File), probe: 5, probed: 300}
	p.advance(400)

	p.hear(applied(100, 4))
	assert.Equal(t, int64(400), p.sent, "the aggregator is only slow")
	p.hear(applied(200, 5))
	assert.Equal(t, int64(200), p.sent, "the stream has lost the rest")
	p.advance(400)
	p.hear(applied(200, 5))
	assert.Equal(t, int64(400), p.sent, "one probe is proof once")

	p.probe, p.probed = 6, 300
	p.hear(applied(300, 6))
	assert.Equal(t, int64(400), p.sent, "what came after the probe is still on its way")
}
