package traffic

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/edgelink/edgelink/internal/visitor"
	"github.com/edgelink/edgelink/internal/wire"
)

// The clicks come from many people. They are spread over 10,000 links, and a few links get most of them.
func BenchmarkACrowd(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	now := time.Now().Truncate(time.Minute)
	popular := rand.NewZipf(random, 1.01, 1, 9999)
	batches := make([]wire.ClickBatch, 200)
	for i := range batches {
		batch := &batches[i]
		linkIndex := map[uint64]uint16{}
		batch.Strings = []string{"", "Safari", "iOS"}
		for agent := range 2000 {
			batch.Strings = append(batch.Strings, fmt.Sprint("Mozilla/5.0 (iPhone) ", agent))
		}
		for range 5000 {
			id := popular.Uint64()
			if _, seen := linkIndex[id]; !seen {
				linkIndex[id] = uint16(len(batch.Links))
				batch.Links = append(batch.Links, wire.ClickedLink{ID: int64(id)})
			}
			c := wire.Click{
				Link:    linkIndex[id],
				Time:    now.UnixMilli(),
				Network: visitor.Network(random.Uint32N(1 << 20)),
			}
			c.Dimensions[wire.Browser] = 1
			c.Dimensions[wire.OS] = 2
			c.Dimensions[wire.UserAgent] = uint16(3 + random.IntN(2000))
			batch.Clicks = append(batch.Clicks, c)
		}
	}
	for b.Loop() {
		d := NewDetector()
		for i := range batches {
			if found := d.Add(&batches[i], 600, now); len(found) > 0 {
				b.Fatal(found)
			}
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*200*5000), "ns/click")
}
