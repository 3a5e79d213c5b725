//go:build typescript

// Package typescript_test generates a client from the OpenAPI document, compiles it and runs it. It needs npm, so it
// is part of "make lint" and not of "make test".
package typescript_test

import (
	"context"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/edgelink/edgelink/controlplane"
	"github.com/edgelink/edgelink/internal/testbed"
)

const key = "the-key"

// startControlPlane returns the address of its admin port.
func startControlPlane(t *testing.T) string {
	nats, err := server.NewServer(
		&server.Options{DontListen: true, NoSigs: true, JetStream: true, StoreDir: t.TempDir()},
	)
	require.NoError(t, err)
	nats.Start()
	t.Cleanup(nats.Shutdown)

	ready := make(chan controlplane.Started, 1)
	ended := make(chan struct{})
	cfg := controlplane.Config{
		SQLite: filepath.Join(t.TempDir(), "edgelink.db"), NATSServer: nats, Domain: "sho.rt",
		AdminListen: "127.0.0.1:0", AdminKey: key, Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
		Ready: func(s controlplane.Started) { ready <- s },
	}
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer close(ended)
		assert.NoError(t, controlplane.Run(ctx, cfg))
	}()
	t.Cleanup(func() {
		testbed.HangUp()
		cancel()
		<-ended
	})
	select {
	case started := <-ready:
		return "http://" + started.AdminAddr
	case <-ended:
		t.FailNow()
		return ""
	}
}

func TestAGeneratedClientCompilesAndWorks(t *testing.T) {
	address := startControlPlane(t)
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(".")))
	document, err := testbed.Send(t.Context(), "GET", address+"/api/v1/openapi.json", nil)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "openapi.json"), []byte(document.Body), 0o600))

	for _, line := range [][]string{
		{"npm", "ci"},
		{"node_modules/.bin/openapi-typescript", "openapi.json", "--output", "edgelink.ts"},
		{"node_modules/.bin/tsc"},
		{"node", "client.js"},
	} {
		command := exec.CommandContext(t.Context(), line[0], line[1:]...)
		command.Dir = dir
		command.Env = append(os.Environ(), "EDGELINK_URL="+address, "EDGELINK_KEY="+key)
		output, err := command.CombinedOutput()
		require.NoError(t, err, "%v:\n%s", line, output)
	}
}
