package httpserver

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheServersMessagesLoseTheClientsAddress(t *testing.T) {
	var out strings.Builder
	log := serverLog{slog.New(slog.NewTextHandler(&out, &slog.HandlerOptions{Level: slog.LevelDebug}))}
	fmt.Fprintln(log, "http: panic serving 81.2.69.142:5678: the cause")
	fmt.Fprintln(log, "http: TLS handshake error from [2001:db8::1]:443: EOF")
	assert.Contains(t, out.String(), "the cause")
	assert.Contains(t, out.String(), "TLS handshake error")
	assert.NotRegexp(t, `69\.142|db8`, out.String())
}
