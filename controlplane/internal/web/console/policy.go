package console

import (
	"net/url"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/abuse/policy"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/patch"
	"github.com/edgelink/edgelink/internal/plainjson"
)

func (r *request) policyValues() (url.Values, error) {
	p, err := r.PolicyEditor.Policy(r.ctx, r.actor)
	return valuesOf(map[string]any{
		"allow_list_only":     p.AllowListOnly,
		"refuse_shorteners":   p.RefuseShorteners,
		"review_new_hosts":    p.ReviewNewHosts,
		"keywords":            strings.Join(p.Keywords, "\n"),
		"feed_max_links":      p.FeedMaxLinks,
		"anonymous_workspace": p.AnonymousWorkspace,
		"public_workspace":    p.PublicWorkspace,
		"key_rate":            p.KeyRate,
		"address_rate":        p.AddressRate,
		"anonymous_rate":      p.AnonymousRate,
		"scanner_action":      p.ScannerAction.String(),
		"report_threshold":    p.ReportThreshold,
		"report_action":       p.ReportAction.String(),
		"traffic_rate":        p.TrafficRate,
		"traffic_action":      p.TrafficAction.String(),
	}), err
}

func (r *request) policyPage() error {
	values, err := r.policyValues()
	if err != nil {
		return err
	}
	return r.render("policy", struct {
		Values    url.Values
		PublicURL string
	}{Values: values, PublicURL: r.baseURL() + "/shorten"})
}

func (r *formReader) moderationState(name string) (state link.ModerationState) {
	// UnmarshalText never fails. The policy's validation refuses an unknown state.
	_ = state.UnmarshalText([]byte(r.Get(name)))
	return state
}

func (r *request) savePolicy() error {
	if _, err := r.mergeForm(r.policyValues); err != nil {
		return err
	}
	form := r.reader(r.form)
	p := policy.Policy{
		AllowListOnly:      form.Has("allow_list_only"),
		RefuseShorteners:   form.Has("refuse_shorteners"),
		ReviewNewHosts:     form.Has("review_new_hosts"),
		Keywords:           append([]string{}, form.lines("keywords")...),
		AnonymousWorkspace: form.Get("anonymous_workspace"),
		PublicWorkspace:    form.Get("public_workspace"),
		KeyRate:            form.number("key_rate"),
		AddressRate:        form.number("address_rate"),
		AnonymousRate:      form.number("anonymous_rate"),
		FeedMaxLinks:       form.number("feed_max_links"),
		ScannerAction:      form.moderationState("scanner_action"),
		ReportThreshold:    form.number("report_threshold"),
		ReportAction:       form.moderationState("report_action"),
		TrafficRate:        form.number("traffic_rate"),
		TrafficAction:      form.moderationState("traffic_action"),
		Reason:             form.Get("reason"),
	}
	if form.err != nil {
		return form.err
	}
	if err := validateSchema(p); err != nil {
		return err
	}
	var edit patch.Merge[policy.Policy]
	if err := edit.UnmarshalJSON(plainjson.Encode(p)); err != nil {
		return err
	}
	_, err := r.PolicyEditor.EditPolicy(r.ctx, r.actor, edit)
	return r.finish("saved", err)
}
