package changelog

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// firstReleaseFeatures lists the link features that an edge of the first release supports. Such an edge sends no list
// of features. It also ignores a feature that it does not know, where a later release answers 503 for the link.
var firstReleaseFeatures = strings.Fields(`redirect_status starts_at fallback_url forward_query max_clicks
	open_in_browser password members_only split split.url split.weight
	utm utm.source utm.medium utm.campaign utm.term utm.content
	rules rules.device rules.os rules.browser rules.app rules.country rules.region rules.language rules.query
	rules.from rules.until rules.days rules.hours rules.time_zone rules.url`)

// joinedFeatures lists the further features that every edge has that can join over HTTPS.
var joinedFeatures = strings.Fields(`aliases ignore_case site_pages forward_path rules.fallback_url
	preview preview.title preview.description preview.image`)

// FeaturesOfJoinedEdge returns what a joined edge's claim is believed to mean. So the edge can neither block the writes
// that use a feature which it must have, nor fill the registry with names that nobody knows.
func FeaturesOfJoinedEdge(claimed []string) []string {
	return slices.DeleteFunc(link.KnownFeatures(), func(feature string) bool {
		return !slices.Contains(firstReleaseFeatures, feature) && !slices.Contains(joinedFeatures, feature) &&
			!slices.Contains(claimed, feature)
	})
}

// laterFeatureUsed is set once a write has used a feature that the first release lacks.
const laterFeatureUsed jobs.Checkpoint[bool] = "a later feature is in use"

// RequireFeatures returns a problem if a registered edge does not support one of the features. Otherwise it records
// that the transaction uses them.
func (tx *Tx) RequireFeatures(features ...string) error {
	for _, feature := range features {
		var tooOld []string
		for _, edge := range tx.edges {
			if !edge.supports(feature) {
				tooOld = append(tooOld, edge.Name)
			}
		}
		if len(tooOld) > 0 {
			field, _, _ := strings.Cut(feature, ".")
			p := problem.New(http.StatusConflict, "edge_too_old",
				"%s needs a newer release on these edges: %s; upgrade or remove them first", feature,
				strings.Join(tooOld, ", "))
			p.Field = field
			return p
		}
		if !slices.Contains(firstReleaseFeatures, feature) {
			tx.usesLaterFeature = true
		}
	}
	return nil
}

func (e Edge) supports(feature string) bool {
	if len(e.Features) == 0 {
		return slices.Contains(firstReleaseFeatures, feature)
	}
	return slices.Contains(e.Features, feature)
}

// ErrUnsafeEdge is the reason why an edge of the first release is kept out of the registry.
var ErrUnsafeEdge = errors.New("it is of the first release, and would ignore features that links use; upgrade it")

// RefuseUnsafeEdge returns [ErrUnsafeEdge] for an edge that would ignore a feature in use, and so could redirect where
// it must not. An edge that is not registered answers 503.
func RefuseUnsafeEdge(ctx context.Context, q sqlscan.Querier, features []string) error {
	if len(features) > 0 {
		return nil
	}
	used, err := laterFeatureUsed.Read(ctx, q)
	if used {
		return ErrUnsafeEdge
	}
	return err
}
