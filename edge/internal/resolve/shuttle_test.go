package resolve

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/edgelink/edgelink/internal/link"
)

// depot has a shuttle whose trips bring back their own keys, once the road is open.
type depot struct {
	*shuttle[int64, []link.Key]
	road   chan struct{}
	trips  []int
	riders sync.WaitGroup
}

func newDepot(atOnce int) *depot {
	d := &depot{road: make(chan struct{})}
	d.shuttle = newShuttle(atOnce, func(_ int64, keys []link.Key) ([]link.Key, error) {
		d.trips = append(d.trips, len(keys))
		<-d.road
		return keys, nil
	})
	return d
}

// send returns when its riders are all waiting.
func (d *depot) send(t *testing.T, domain int64, riders int, want error) {
	for i := range riders {
		d.riders.Go(func() {
			key := link.Key{Domain: domain, Code: fmt.Sprint(i)}
			keys, err := d.ride(domain, key)
			assert.Equal(t, want, err)
			assert.Equal(t, want == nil, slices.Contains(keys, key))
		})
	}
	synctest.Wait()
}

func TestLookupsThatWaitShareATripByRoute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDepot(1)
		d.send(t, 1, 1, nil)
		d.send(t, 1, seats+5, nil)
		d.send(t, 2, 3, nil)
		close(d.road)
		d.riders.Wait()
		assert.ElementsMatch(t, []int{1, seats, 5, 3}, d.trips)
	})
}

func TestATripWaitsForCompanyOnlyWhileAnotherIsOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDepot(4)
		d.send(t, 1, 1, nil)
		assert.Equal(t, []int{1}, d.trips, "at once")
		for range 3 {
			d.send(t, 1, 1, nil)
			time.Sleep(linger / 4)
		}
		close(d.road)
		d.riders.Wait()
		assert.Equal(t, []int{1, 3}, d.trips)
	})
}

func TestLookupsAreRefusedWhenTooManyWaitOrForTooLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDepot(1)
		go d.ride(1, promo) //nolint:errcheck // it only blocks the road
		synctest.Wait()
		d.send(t, 1, maxWaiting+9, errBusy)
		assert.EqualValues(t, 10, d.refused.Load(), "at once")
		d.riders.Wait()
		assert.EqualValues(t, maxWaiting+9, d.refused.Load())
		close(d.road)
	})
}
