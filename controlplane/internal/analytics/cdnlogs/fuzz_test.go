package cdnlogs

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzALineThatIsTakenHasAnIDAndATimeWithinItsHour(f *testing.F) {
	f.Add([]byte(`{"id": 7, "time": "2026-01-02 03:04:05+0800", "host": "sho.rt", "path": "/a?b", ` +
		`"status": 302.0, "cache": "HIT", "ip": "fe80::1%x"}`))
	f.Add([]byte(`{"RayID": "a", "EdgeStartTimestamp": 1767323045000000000, "ClientRequestHost": "sho.rt", ` +
		`"ClientRequestURI": "/%E6%B4%BB", "EdgeResponseStatus": 301, "CacheCacheStatus": "hit"}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		r, at, err := parse(text)
		if err != nil {
			return
		}
		_, query := r.codeAndQuery()
		hour := coveredBy(at)
		require.True(t, hour.From < at.UnixMilli() && at.UnixMilli() < hour.To)
		require.NotEmpty(t, r.ID)
		require.Regexp(t, `^\d+$`, string(r.Status))
		require.Contains(t, string(r.Path), query)
		require.Empty(t, r.client().Zone())
	})
}
