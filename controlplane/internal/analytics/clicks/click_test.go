package clicks

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/internal/wire"
)

// The breakdown by browser stands in for one that is added later, and so has no field in [Click].
func TestAnExtraBreakdownReachesJSONAndCSVAndClickHouse(t *testing.T) {
	released := extraDimensions
	extraDimensions = []rollup.Dimension{rollup.Browser}
	t.Cleanup(func() { extraDimensions = released })
	const value = `a "quoted" & odd}`
	const ending = `,"browser":"a \"quoted\" & odd}"}`
	batch := &wire.ClickBatch{
		Links:   []wire.ClickedLink{{ID: 1}},
		Strings: []string{"", value},
		Clicks:  []wire.Click{{Dimensions: [wire.NumDimensions]uint16{wire.Browser: 1}}},
	}

	click := newClick(batch, &batch.Clicks[0], nil)
	assert.True(t, json.Valid(click.JSON()))
	assert.Contains(t, string(click.JSON()), ending)

	last := len(Columns()) - 1
	assert.Equal(t, []string{"browser"}, Columns()[last:])
	assert.Equal(t, []string{value}, click.Cells()[last:])

	var rows bytes.Buffer
	require.NoError(t, writeRows(&rows, batch, []int64{7}, nil))
	assert.True(t, json.Valid(rows.Bytes()))
	assert.Contains(t, rows.String(), ending+"\n")
	columns := clickHouseColumns()
	assert.Equal(t, "browser String", columns[len(columns)-1])
}
