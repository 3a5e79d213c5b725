// Package columns owns how a link is a row: the names that columns go by here and
// in other shorteners' files, and what their cells mean. Nothing here does I/O but
// to look at the start of a file.
package columns

import (
	"slices"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/patch"
)

// A field is what a column can stand for, going out by get and coming in by set.
type field struct {
	name string
	// also has its other names, the better first, as [fold] leaves them.
	also   string
	traits traits
	get    func(*links.Link) any
	set    func(*Entry, cell) error
}

type traits uint8

const (
	dated traits = 1 << iota
	// ofOldLink is for a name that may be about the recipient, unless the rows have codes.
	ofOldLink
	// spaced is for text that keeps the space around it.
	spaced
	// secret is only in the export of a workspace's admin.
	secret
	onlyInJSON
	onlyInTables
)

const (
	urlField      = "url"
	shortURLField = "short_url"
	aliasField    = "alias"
	codeField     = "code"
	domainField   = "domain"
)

// fields is in the order of an export. Those that place a link are read by [Layout.Places].
var fields = []field{
	{
		shortURLField,
		"shortlink shortenedurl shortenedlink bitlink 短链接 短链 短网址 短地址 短连接 短链地址",
		0,
		func(l *links.Link) any { return l.Domain.ShortURL(l.Code) },
		nil,
	},
	{aliasField, "customlink customlinks custombitlink custombitlinks", 0, nil, nil},
	{
		urlField,
		"longurl destinationurl destination originalurl targeturl longlink originallink destinationlink targetlink landingpage landingpageurl landingurl " +
			"redirecturl fullurl link target 长链接 长链 长网址 长地址 长连接 长链地址 原始链接 原链接 原网址 原始网址 目标链接 目标网址 目标地址 目标url 跳转链接 跳转地址 落地页 落地页链接 落地页地址 " +
			"链接地址 链接 网址",
		0,
		func(l *links.Link) any { return l.URL },
		text(func(e *Entry) *patch.Field[string] { return &e.URL }),
	},
	{
		"title",
		"linktitle 标题 链接标题 链接名称",
		spaced,
		func(l *links.Link) any { return l.Title },
		text(func(e *Entry) *patch.Field[string] { return &e.Title }),
	},
	{"tags", "tag labels 标签", 0, func(l *links.Link) any { return tagList(l.Tags).orNil() }, setTags},
	{"state", "status 状态", ofOldLink, func(l *links.Link) any { return string(l.State(time.Now())) }, setState},
	{
		"clicks",
		"clicksforalltime totalclicks engagementsmaxhistory totalengagements engagements visits hits clickcount 点击次数 点击量 点击数 点击 访问次数 访问量",
		ofOldLink,
		func(l *links.Link) any { return l.Clicks },
		count(func(e *Entry, n int64) { e.Clicks = n }),
	},
	{"bots", "", ofOldLink, func(l *links.Link) any { return l.Bots }, count(func(e *Entry, n int64) { e.Bots = n })},
	{
		"first_click_at",
		"firstclick 首次点击 首次点击时间",
		dated | ofOldLink,
		func(l *links.Link) any { return orNil(l.FirstClick) },
		past(func(e *Entry) *time.Time { return &e.FirstClick }),
	},
	{
		"created_at",
		"datecreated created createdon createddate creationdate createdtime createtime 创建时间 创建日期 生成时间",
		dated,
		func(l *links.Link) any { return l.CreatedAt },
		past(func(e *Entry) *time.Time { return &e.Past.CreatedAt }),
	},
	{
		"updated_at",
		"",
		dated | ofOldLink,
		func(l *links.Link) any { return l.UpdatedAt },
		past(func(e *Entry) *time.Time { return &e.Past.UpdatedAt }),
	},
	{
		"starts_at",
		"starts validsince validfrom 生效时间 生效日期",
		dated,
		func(l *links.Link) any { return orNil(l.StartsAt) },
		moment(func(e *Entry) *patch.Field[string] { return &e.StartsAt }),
	},
	{
		"expires_at",
		"expires expiry expiration expirationdate expirydate expireson expireat validuntil 过期时间 过期日期 到期时间 到期日期 失效时间 失效日期 有效期至 有效期",
		dated,
		func(l *links.Link) any { return orNil(l.ExpiresAt) },
		moment(func(e *Entry) *patch.Field[string] { return &e.ExpiresAt }),
	},
	{domainField, "shortdomain 域名 短域名", 0, func(l *links.Link) any { return l.Domain.Name() }, nil},
	{
		codeField,
		"shortcode customcode slug customslug backhalf 短码 短链码 自定义短码 后缀 自定义后缀",
		0,
		func(l *links.Link) any { return l.Code },
		nil,
	},
	{
		"notes",
		"note 备注",
		spaced,
		func(l *links.Link) any { return l.Notes },
		text(func(e *Entry) *patch.Field[string] { return &e.Notes }),
	},
	{
		"disabled_reason",
		"",
		ofOldLink | spaced,
		func(l *links.Link) any { return l.DisabledReason },
		func(e *Entry, c cell) error { e.Reason = c.text; return nil },
	},
	{
		"locked",
		"",
		ofOldLink,
		func(l *links.Link) any { return orNil(l.Stopped() || l.Hold == link.ModerationReview) },
		yesOrNo(func(e *Entry, yes bool) { e.Past.Locked = yes }),
	},
	{
		"utm",
		"",
		onlyInJSON,
		func(l *links.Link) any { return orNil(l.UTM) },
		fromJSON(func(e *Entry) *patch.Field[link.UTM] { return &e.UTM }),
	},
	utm("source", func(u *link.UTM) *string { return &u.Source }),
	utm("medium", func(u *link.UTM) *string { return &u.Medium }),
	utm("campaign", func(u *link.UTM) *string { return &u.Campaign }),
	utm("term", func(u *link.UTM) *string { return &u.Term }),
	utm("content", func(u *link.UTM) *string { return &u.Content }),
	{
		"fallback_url",
		"expiredurl",
		0,
		func(l *links.Link) any { return l.FallbackURL },
		text(func(e *Entry) *patch.Field[string] { return &e.FallbackURL }),
	},
	{
		"redirect_status",
		"",
		0,
		func(l *links.Link) any { return orNil(int64(l.Status)) },
		count(func(e *Entry, n int64) { e.Status = patch.Set(int(n)) }),
	},
	{
		"max_clicks",
		"maxvisits clicklimit 点击上限",
		0,
		func(l *links.Link) any { return orNil(l.MaxClicks) },
		count(func(e *Entry, n int64) { e.MaxClicks = patch.Set(n) }),
	},
	{"clicks_spent", "", ofOldLink, func(l *links.Link) any { return orNil(l.Spent) }, count(func(e *Entry, n int64) {
		e.Past.Spent = n
		e.spentGiven = true
	})},
	{"rules", "", 0, func(l *links.Link) any { return listOrNil(l.Rules) },
		destinationsFromJSON(func(e *Entry) *patch.Field[[]link.Rule] { return &e.Rules })},
	{"split", "", 0, func(l *links.Link) any { return listOrNil(l.Split) },
		destinationsFromJSON(func(e *Entry) *patch.Field[[]link.Variant] { return &e.Split })},
	{
		"forward_query",
		"",
		0,
		func(l *links.Link) any { return orNil(l.ForwardQuery) },
		yesOrNo(func(e *Entry, yes bool) { e.ForwardQuery = patch.Set(yes) }),
	},
	{
		"open_in_browser",
		"",
		0,
		func(l *links.Link) any { return orNil(l.OpenInBrowser) },
		yesOrNo(func(e *Entry, yes bool) { e.OpenInBrowser = patch.Set(yes) }),
	},
	{
		"members_only",
		"",
		0,
		func(l *links.Link) any { return orNil(l.MembersOnly) },
		yesOrNo(func(e *Entry, yes bool) { e.MembersOnly = patch.Set(yes) }),
	},
	{
		"has_password",
		"",
		0,
		func(l *links.Link) any { return orNil(l.Password != "") },
		yesOrNo(func(e *Entry, yes bool) { e.locked = e.locked || yes }),
	},
	{"password", "密码 访问密码", 0, nil, func(e *Entry, _ cell) error { e.locked = true; return nil }},
	{
		"password_hash",
		"",
		secret | onlyInJSON,
		func(l *links.Link) any { return l.Password },
		text(func(e *Entry) *patch.Field[string] { return &e.Password }),
	},
	{
		"generated_code",
		"",
		onlyInJSON,
		func(l *links.Link) any { return orNil(!l.Custom) },
		yesOrNo(func(e *Entry, yes bool) { e.Past.Generated = yes }),
	},
}

func utm(name string, part func(*link.UTM) *string) field {
	return field{
		"utm_" + name,
		"",
		onlyInTables,
		func(l *links.Link) any { return *part(&l.UTM) },
		func(e *Entry, c cell) error {
			e.UTM.Given = true
			*part(&e.UTM.Value) = c.text
			return nil
		},
	}
}

var fieldNamed = func() map[string]*field {
	named := map[string]*field{}
	for i := range fields {
		named[fields[i].name] = &fields[i]
	}
	return named
}()

// rank says how well a folded name fits the field: the lower the better, and -1 not at all.
func (f *field) rank(name string) int {
	return slices.Index(strings.Fields(strings.ReplaceAll(f.name, "_", "")+" "+f.also), name)
}

func orNil[T comparable](value T) any {
	if value == *new(T) {
		return nil
	}
	return value
}

func listOrNil[T any](list []T) any {
	if len(list) == 0 {
		return nil
	}
	return list
}
