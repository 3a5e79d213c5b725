package api

import (
	"context"
	"maps"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
	"github.com/edgelink/edgelink/controlplane/internal/links/domains"
	"github.com/edgelink/edgelink/controlplane/internal/outbound/cdn"
	"github.com/edgelink/edgelink/internal/link"
)

func (a *API) domainRoutes(r router) {
	const (
		domain = "/domains/{domain}"
		file   = domain + "/files/{name}"
		missed = domain + "/missed-codes"
	)
	route(r.get("list-domains", "/domains", "List the short domains"), a.listDomains)
	route(r.create("add-domain", "/domains", "Add a short domain").needs(accounts.Administer), a.addDomain)
	route(r.get("get-domain", domain, "Read a short domain"), a.getDomain)
	// An edit that turns ignore_case on reads all of the domain's codes.
	route(r.patch("edit-domain", domain, "Edit a short domain").needs(accounts.ManageWorkspace).slow(), a.editDomain)
	route(r.delete("remove-domain", domain, "Remove a short domain that has no links"), a.removeDomain)
	route(r.get("get-file", file, "Read a file that a domain serves"), a.getFile)
	put := r.put("put-file", file, "Serve robots.txt, an app association or a verification file on a domain")
	route(put.needs(accounts.ManageWorkspace).largeBody(), a.putFile)
	route(r.delete("remove-file", file, "Stop serving a file on a domain"), a.removeFile)
	route(r.get("list-missed-codes", missed, "List the unknown codes that people ask for most"), a.listMissedCodes)
	route(r.delete("dismiss-missed-code", missed, "Take a code off the list of missed codes"), a.dismissMissedCode)
}

// Domain is a short domain as the API shows it.
type Domain struct {
	Domain      string         `json:"domain"`
	BaseURL     string         `json:"base_url" doc:"The prefix of the domain's short URLs."`
	Default     bool           `json:"default"`
	Workspace   int64          `json:"workspace_id,string,omitempty" doc:"The workspace that owns the domain. It is omitted for a shared domain."`
	Codes       link.CodeStyle `json:"codes"`
	IgnoreCase  bool           `json:"ignore_case" doc:"Whether a link also answers for its code in another case."`
	RootURL     string         `json:"root_url,omitempty"`
	NotFoundURL string         `json:"not_found_url,omitempty"`
	FallThrough bool           `json:"fall_through" doc:"Whether the visitor's path and query are added to not_found_url."`
	Brand       link.Brand     `json:"brand,omitzero"`
	Language    string         `json:"language,omitempty" doc:"The language of the pages for visitors whose own they lack. It is omitted for the default, English."`
	Stopped     []string       `json:"stopped,omitempty" doc:"The domain's root, not-found and support URLs that a takedown has stopped."`
	Files       []string       `json:"files" nullable:"false"`
	CDN         *CDN           `json:"cdn,omitempty"`
}

// CDN describes a domain's CDN, without its secrets.
type CDN struct {
	Provider      string       `json:"provider"`
	Cache         bool         `json:"cache"`
	CacheSeconds  int          `json:"cache_seconds,omitempty"`
	OriginSecrets int          `json:"origin_secrets" doc:"The number of origin secrets that are set."`
	Purge         *cdn.Account `json:"purge,omitempty" doc:"The CDN account that is used for purges. It is shown only to callers who may edit the domain."`
	Queue         *cdn.Backlog `json:"queue,omitempty" doc:"The backlog of purges. It is shown only when a single domain is read, to callers who may edit it."`
}

func showCDN(d domains.Domain) *CDN {
	if d.CDN.Provider == "" {
		return nil
	}
	shown := &CDN{
		Provider:      d.CDN.Provider,
		Cache:         d.CDN.TTLSeconds > 0,
		CacheSeconds:  d.CDN.TTLSeconds,
		OriginSecrets: d.CDN.SecretCount(),
	}
	if account := d.Caching.Account; account.IsSet() {
		account.Token = ""
		shown.Purge = &account
	}
	return shown
}

func showDomain(d domains.Domain) Domain {
	return Domain{
		Domain:      d.Name(),
		BaseURL:     d.ShortURL(""),
		Default:     d.Default,
		Workspace:   d.Workspace,
		Codes:       d.Codes,
		IgnoreCase:  d.IgnoresCase(),
		RootURL:     d.Site.RootURL,
		NotFoundURL: d.Site.NotFoundURL,
		FallThrough: d.Site.FallThrough,
		Brand:       d.Site.Brand,
		Language:    d.Site.Language,
		Stopped:     d.Site.BlockedURLs,
		Files:       orEmpty(slices.Sorted(maps.Keys(d.Site.Files))),
		CDN:         showCDN(d),
	}
}

// WrittenDomain is a domain after a write.
type WrittenDomain struct {
	Domain
	Receipt receipts.Receipt `json:"receipt"`
}

func showWrittenDomain(d domains.Domain, receipt receipts.Receipt, err error) (WrittenDomain, error) {
	return WrittenDomain{Domain: showDomain(d), Receipt: receipt}, err
}

// DomainList lists short domains.
type DomainList struct {
	Domains []Domain `json:"domains" nullable:"false"`
}

func (a *API) listDomains(ctx context.Context, actor accounts.Actor, _ *struct{}) (DomainList, error) {
	all, err := a.Domains.List(ctx, actor)
	return DomainList{Domains: mapSlice(all, showDomain)}, err
}

// NewDomain is the body that adds a domain.
type NewDomain struct {
	Domain string `json:"domain" doc:"The domain's host, optionally with a scheme and a port." example:"sho.rt"`
	domains.Fields
}

type addDomainRequest struct{ Body NewDomain }

func (a *API) addDomain(ctx context.Context, actor accounts.Actor, in *addDomainRequest) (WrittenDomain, error) {
	return showWrittenDomain(a.Domains.Add(ctx, actor, in.Body.Domain, in.Body.Fields))
}

// DomainPath names a domain in a route.
type DomainPath struct {
	Domain string `path:"domain"`
}

func (a *API) getDomain(ctx context.Context, actor accounts.Actor, in *DomainPath) (Domain, error) {
	d, err := a.Domains.Get(ctx, actor, in.Domain)
	shown := showDomain(d)
	if err != nil || !d.Caching.Account.IsSet() {
		return shown, err
	}
	backlogs, err := a.Purger.Backlogs(ctx)
	shown.CDN.Queue = new(backlogs[d.ID])
	return shown, err
}

// DomainEdit is the body that changes a domain.
type DomainEdit struct{ domains.Fields }

type editDomainRequest struct {
	DomainPath
	Body DomainEdit
}

func (a *API) editDomain(ctx context.Context, actor accounts.Actor, in *editDomainRequest) (WrittenDomain, error) {
	return showWrittenDomain(a.Domains.Edit(ctx, actor, in.Domain, in.Body.Fields))
}

// Removal is the response to a write that leaves nothing to show but its receipt.
type Removal struct {
	Receipt receipts.Receipt `json:"receipt"`
}

func (a *API) removeDomain(ctx context.Context, actor accounts.Actor, in *DomainPath) (Removal, error) {
	receipt, err := a.Domains.Remove(ctx, actor, in.Domain)
	return Removal{Receipt: receipt}, err
}

// FilePath names a domain's file in a route.
type FilePath struct {
	DomainPath
	Name string `path:"name" example:"assetlinks.json"`
}

// File is the text of a domain's file.
type File struct {
	Content string `json:"content"`
}

func (a *API) getFile(ctx context.Context, actor accounts.Actor, in *FilePath) (File, error) {
	text, err := a.Domains.File(ctx, actor, in.Domain, in.Name)
	return File{Content: text}, err
}

type putFileRequest struct {
	FilePath
	Body File
}

func (a *API) putFile(ctx context.Context, actor accounts.Actor, in *putFileRequest) (WrittenDomain, error) {
	return showWrittenDomain(a.Domains.PutFile(ctx, actor, in.Domain, in.Name, in.Body.Content))
}

func (a *API) removeFile(ctx context.Context, actor accounts.Actor, in *FilePath) (WrittenDomain, error) {
	return showWrittenDomain(a.Domains.RemoveFile(ctx, actor, in.Domain, in.Name))
}

// MissedCodeList lists a domain's missed codes, the most missed first.
type MissedCodeList struct {
	MissedCodes []domains.MissedCode `json:"missed_codes" nullable:"false"`
}

func (a *API) listMissedCodes(ctx context.Context, actor accounts.Actor, in *DomainPath) (MissedCodeList, error) {
	missed, err := a.Domains.MissedCodes(ctx, actor, in.Domain)
	return MissedCodeList{MissedCodes: orEmpty(missed)}, err
}

type dismissMissedCodeRequest struct {
	DomainPath
	Code string `query:"code" required:"true" doc:"The code, as the list has it."`
}

func (a *API) dismissMissedCode(
	ctx context.Context,
	actor accounts.Actor,
	in *dismissMissedCodeRequest,
) (MissedCodeList, error) {
	if err := a.Domains.DismissMissedCode(ctx, actor, in.Domain, in.Code); err != nil {
		return MissedCodeList{}, err
	}
	return a.listMissedCodes(ctx, actor, &in.DomainPath)
}
