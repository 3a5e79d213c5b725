// Package health looks at a whole installation from one control plane: as metrics for
// Prometheus, and as a doctor's findings for the operator.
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

// A Monitor is on the parts of a control plane.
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
	// Proxies is those that the admin port trusts.
	Proxies visitor.Proxies

	writes writeProbe
}
