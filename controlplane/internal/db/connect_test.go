package db

import (
	"context"
	"log/slog"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/backend"
)

func TestConnectWaitsBehindAProxyWhoseServerIsDown(t *testing.T) {
	proxy, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer proxy.Close()
	ctx, giveUp := context.WithCancel(t.Context())
	go func() {
		defer giveUp()
		for range 5 {
			if conn, err := proxy.Accept(); err == nil {
				_ = conn.Close()
			}
		}
	}()
	_, err = Connect(
		ctx,
		backend.DatabaseConfig{MySQL: "user@tcp(" + proxy.Addr().String() + ")/edgelink"},
		1,
		slog.New(slog.DiscardHandler),
	)
	require.ErrorIs(t, err, context.Canceled)
}
