package console

import (
	"net/url"
	"reflect"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/links/domains"
	"github.com/edgelink/edgelink/controlplane/internal/outbound/cdn"
	"github.com/edgelink/edgelink/internal/patch"
)

// cdnValues returns the values of a domain's CDN form. They contain no secrets.
func cdnValues(d domains.Domain) url.Values {
	account := d.Caching.Account
	return valuesOf(map[string]any{
		"provider":         d.CDN.Provider,
		"cache":            d.CDN.TTLSeconds > 0,
		"cache_seconds":    d.CDN.TTLSeconds,
		"zone":             account.Zone,
		"key_id":           account.KeyID,
		"urls":             strings.Join(account.URLs, "\n"),
		"calls_per_minute": account.CallsPerMinute,
	})
}

// saveCDN saves a domain's CDN settings. A secret whose field is left empty is kept, but the API token is kept only if
// the rest of its account is unchanged.
func (r *request) saveCDN() error {
	var d domains.Domain
	_, err := r.mergeForm(func() (_ url.Values, err error) {
		d, err = r.domain()
		return cdnValues(d), err
	})
	if err != nil {
		return err
	}
	form := r.reader(r.form)
	fields := cdn.Fields{
		Provider:     form.Get("provider"),
		Cache:        patch.Set(form.Has("cache")),
		CacheSeconds: patch.Set(form.number("cache_seconds")),
	}
	secrets := strings.Fields(form.Get("origin_secrets"))
	if len(secrets) > 0 || form.Has("no_secret") {
		fields.OriginSecrets = patch.Set(secrets)
	}
	account := cdn.Account{
		Zone:           form.text("zone"),
		KeyID:          form.text("key_id"),
		Token:          form.text("token"),
		CallsPerMinute: form.number("calls_per_minute"),
	}
	account.URLs = append(account.URLs, form.lines("urls")...)
	shown := d.Caching.Account
	shown.Token = ""
	if !reflect.DeepEqual(account, shown) {
		fields.Purge = patch.Set(account)
	}
	if form.err != nil {
		return form.err
	}
	edit := patch.Field[cdn.Fields]{Value: fields, Given: true, Null: fields.Provider == ""}
	_, receipt, err := r.Domains.Edit(r.ctx, r.actor, d.Host, domains.Fields{CDN: edit})
	return r.finishWithReceipt("saved", receipt, err)
}
