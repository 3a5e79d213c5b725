package webhooks

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane/internal/db/dbtest"
	"github.com/edgelink/edgelink/controlplane/internal/jobs/retry"
	"github.com/edgelink/edgelink/controlplane/internal/outbound"
	"github.com/edgelink/edgelink/internal/plainjson"
)

// A failingReceiver answers every request with status 500. No request leaves the process.
type failingReceiver struct{}

func (failingReceiver) RoundTrip(*http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	w.WriteHeader(http.StatusInternalServerError)
	return w.Result(), nil
}

func TestAFailingDeliveryFollowsTheDocumentedScheduleAndIsThenGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		d := dbtest.Open(t, 2)

		h := hook{Webhook: Webhook{ID: 1, Format: standard}, URL: "https://hook.test", SigningKey: outbound.NewSecret()}
		const insert = `INSERT INTO deliveries (webhook_id, event_id, made_at, due_at, attempts, failure, event)
			VALUES (1, 'e', 1, 1, 0, '', ?)`
		_, err := d.ExecContext(ctx, insert, string(plainjson.Encode(Event{ID: "e"})))
		require.NoError(t, err)
		s := New(d, nil, nil, &http.Client{Transport: failingReceiver{}})
		attempt := func(want retry.Status) Delivery {
			result, err := s.attempt(ctx, h)
			require.NoError(t, err)
			require.Equal(t, want, result.Status)
			stored, err := readDeliveries(ctx, d, "")
			require.NoError(t, err)
			return stored[0]
		}

		for _, text := range []string{"5s", "5m", "30m", "2h", "5h", "10h", "14h", "20h", "24h"} {
			documented, err := time.ParseDuration(text)
			require.NoError(t, err)
			wait := time.Until(attempt(retry.Failed).DueAt)
			assert.LessOrEqual(t, wait, documented)
			assert.GreaterOrEqual(t, wait, documented*9/10)
			time.Sleep(wait - time.Millisecond)
			attempt(retry.Drained)
			time.Sleep(time.Millisecond)
		}
		last := attempt(retry.Failed)
		assert.Equal(t, "failed", last.State)
		assert.Equal(t, 10, last.Attempts)
		time.Sleep(retention)
		attempt(retry.Drained)
	})
}
