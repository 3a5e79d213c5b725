// Package health checks a whole installation from one control plane. It owns the Prometheus metrics, the readiness
// check, and the findings of edgelink doctor.
package health

import (
	"github.com/nats-io/nats.go"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/registry"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/controlplane/internal/links/codes"
	"github.com/edgelink/edgelink/controlplane/internal/outbound/cdn"
	"github.com/edgelink/edgelink/internal/backend"
	"github.com/edgelink/edgelink/internal/visitor"
)

// A Monitor reads the state of a control plane's parts and backends.
type Monitor struct {
	DB *db.DB
	// Redis may be nil.
	Redis    *backend.Redis
	NATS     *nats.Conn
	Registry *registry.Registry
	Receipts *receipts.Issuer
	Codes    *codes.Generator
	Links    *links.Store
	Stream   *clicks.Stream
	Purger   *cdn.Purger
	// AdminURL is where browsers reach the admin port.
	AdminURL string
	// Proxies lists the proxies that the admin port trusts.
	Proxies visitor.Proxies

	writes writeProbe
}
