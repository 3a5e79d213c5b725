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
	seg := &segmentState{File: new(spool.File), probe: 5, sentAtProbe: 300}
	seg.markSent(400)

	seg.reconcile(applied(100, 4))
	assert.Equal(t, int64(400), seg.sent, "the aggregator is only slow")
	seg.reconcile(applied(200, 5))
	assert.Equal(t, int64(200), seg.sent, "the stream has lost the rest")
	seg.markSent(400)
	seg.reconcile(applied(200, 5))
	assert.Equal(t, int64(400), seg.sent, "one probe causes only one rewind")

	seg.probe = 6
	seg.sentAtProbe = 300
	seg.reconcile(applied(300, 6))
	assert.Equal(t, int64(400), seg.sent, "what came after the probe is still on its way")
}
