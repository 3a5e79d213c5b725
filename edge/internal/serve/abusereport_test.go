package serve_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/wire"
)

const reportAddress = "sho.rt/-/report"

// storeReports plays a control plane that stores abuse reports, and returns them.
func (f *fixture) storeReports() <-chan wire.AbuseReport {
	reports := make(chan wire.AbuseReport, 10)
	_, err := f.NATS.Subscribe(wire.AbuseReportsSubject, func(msg *nats.Msg) {
		var report wire.AbuseReport
		assert.NoError(f.t, json.Unmarshal(msg.Data, &report))
		reports <- report
		assert.NoError(f.t, msg.Respond([]byte("ok")))
	})
	require.NoError(f.t, err)
	return reports
}

func TestAnAbuseReportFindsItsLink(t *testing.T) {
	for name, c := range map[string]struct {
		text string
		id   int64
	}{
		"a code":         {"promo", 7},
		"a short URL":    {"https://sho.rt/promo?a=b", 7},
		"a message":      {"You have won! See https://sho.rt/cold now", 8},
		"another domain": {"https://cdn.example/cold", 9},
	} {
		run(t, name, func(t *testing.T, f *fixture) {
			f.setLink(link.Record{})
			reports := f.storeReports()
			form := url.Values{"link": {c.text}, "category": {"unheard-of"}, "details": {"It asks for money."}}
			require.Equal(t, http.StatusOK, f.post(reportAddress, form.Encode()).Code)
			require.Len(t, reports, 1)
			report := <-reports
			assert.Equal(t, c.id, report.Link)
			assert.Equal(t, "other", report.Category)
			assert.Equal(t, "unheard-of\nIt asks for money.", report.Details)
		})
	}
}

func TestTheAbuseReportForm(t *testing.T) {
	runScenarios(t, []scenario{
		{name: "is filled in", address: reportAddress + "?link=some-code", status: 200, body: "some-code"},
		{name: "refuses an unknown link", method: "POST", address: reportAddress, form: "link=none", status: 422},
		{
			name: "refuses another site's form", method: "POST", address: reportAddress, form: "link=promo",
			headers: []string{"Sec-Fetch-Site", "cross-site"}, status: 403,
		},
		{
			name: "refuses long details", method: "POST", address: reportAddress,
			form: "link=promo&details=" + strings.Repeat("x", wire.MaxAbuseReportDetails+1), status: 413,
		},
		{
			name: "keeps the text of a report that was not stored", method: "POST", address: reportAddress,
			form: "link=promo&details=my-words", status: 503, body: "my-words",
		},
	})

	run(t, "limits each client's reports", func(t *testing.T, f *fixture) {
		f.setLink(link.Record{})
		reports := f.storeReports()
		for _, want := range []int{200, 200, 200, 200, 200, 429} {
			assert.Equal(t, want, f.post(reportAddress, "link=promo", "X-Forwarded-For", "203.0.113.1").Code)
		}
		assert.Len(t, reports, 5)
	})
}
