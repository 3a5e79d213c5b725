package controlplane_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane"
	"github.com/edgelink/edgelink/internal/testbed"
)

func TestTheDoctorAndTheMetricsShowWhatIsQuarantined(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		p = p.restart(func(c *controlplane.Config) { c.MetricsToken = "the-token-for-the-metrics" })
		assert.Contains(t, p.getText("/doctor"), "No item waits")
		p.newClickSender().publish([]byte("not a batch"))
		p.awaitQuarantined("click batches", 1)
		assert.Contains(t, p.getText("/doctor"), `click batches\" has set items aside: 0 to try again, and 1 kept`)
		r, err := testbed.Send(t.Context(), "GET", p.URL+"/metrics", nil, "Authorization", "Bearer "+p.cfg.MetricsToken)
		require.NoError(t, err)
		assert.Contains(t, r.Body, `edgelink_quarantined_items{state="kept"} 1`)
		assert.Contains(t, r.Body, `edgelink_quarantined_items{state="postponed"} 0`)
	})
}
