package controlplane

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
)

// stopWorkOnNewerSchema waits until ctx ends, or until a later release has migrated the database. After such a
// migration it leaves the jobs, the clicks and the edges' requests to that release's control planes. Competing for the
// jobs' lease is a write, so even an idle control plane notices the migration within a second.
func (p *plane) stopWorkOnNewerSchema(ctx context.Context, stopWork func()) {
	select {
	case <-ctx.Done():
	case <-p.db.Superseded().Done():
		p.cfg.Log.Error("this control plane has stopped working", "error", context.Cause(p.db.Superseded()))
		stopWork()
		p.nats.Close()
	}
}

// refuseOnNewerSchema refuses all requests once a later release has migrated the database. It refuses reads too,
// because a read would leave out the fields that this program does not know. Only /healthz keeps answering, because a
// restart would not help.
func (p *plane) refuseOnNewerSchema(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		refusal, refused := errors.AsType[*problem.Problem](context.Cause(p.db.Superseded()))
		if !refused || r.URL.Path == "/healthz" {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/problem+json")
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(refusal.Status)
		_, _ = w.Write(append(plainjson.Encode(refusal), '\n')) // It fails only if the client has left.
	})
}

// refuseOlderSchema returns an error if the database needs a migration. A command that may run beside a server must not
// migrate, because that would put a server of the earlier release out of service.
func refuseOlderSchema(ctx context.Context, database *db.DB) error {
	version, err := database.Version(ctx)
	if err != nil {
		return err
	}
	if version != 0 && version < db.NewestVersion() {
		return fmt.Errorf("the database has version %d of the schema, and this program needs %d; use the release "+
			"that the servers run, or upgrade them first", version, db.NewestVersion())
	}
	return nil
}
