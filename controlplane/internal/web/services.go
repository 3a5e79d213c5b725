// Package web declares the [Services] that the API and the console share. Both are thin layers over those services.
package web

import (
	"github.com/edgelink/edgelink/controlplane/internal/abuse/cases"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/feeds"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/policy"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/reports"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/takedown"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/demo"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/stats"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/edits"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/exports"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/imports"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/jointokens"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/registry"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/settings"
	"github.com/edgelink/edgelink/controlplane/internal/erasure"
	"github.com/edgelink/edgelink/controlplane/internal/images"
	"github.com/edgelink/edgelink/controlplane/internal/installation"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/controlplane/internal/links/checks"
	"github.com/edgelink/edgelink/controlplane/internal/links/domains"
	"github.com/edgelink/edgelink/controlplane/internal/links/qr"
	"github.com/edgelink/edgelink/controlplane/internal/outbound/cdn"
	"github.com/edgelink/edgelink/controlplane/internal/outbound/webhooks"
)

// Services are the parts of a control plane that the API and the console call. Each part authorises its own callers.
type Services struct {
	Installation *installation.Store
	Accounts     *accounts.Store
	Links        *links.Store
	Domains      *domains.Store
	Checker      *checks.Checker
	Images       *images.Store
	QR           *qr.Service

	BulkJobs   *bulk.Store
	Importer   *imports.Importer
	Exporter   *exports.Exporter
	BulkEditor *edits.Editor

	Registry   *registry.Registry
	JoinTokens *jointokens.Store
	Receipts   *receipts.Issuer
	Settings   *settings.Store

	Stats *stats.Reporter
	Demo  *demo.Filler

	Enforcer     *policy.Enforcer
	PolicyEditor *policy.Editor
	CaseStore    *cases.Store
	Moderation   *takedown.Moderation
	FeedManager  *feeds.Manager
	AbuseReports *reports.Inbox

	Erasures *erasure.Store

	Webhooks *webhooks.Store
	Purger   *cdn.Purger
}
