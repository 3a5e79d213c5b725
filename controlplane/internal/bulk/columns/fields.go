// Package columns owns the mapping between links and the rows of a table. It knows the column names of
// Edgelink's and other shorteners' files, detects a file's header, and parses the cells. Its only I/O is
// to sample the start of a file.
package columns

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/patch"
)

// A field is a property of a link that a column can hold. An export calls get, and an import calls set.
// Either may be nil.
type field struct {
	name string
	// synonyms holds the field's other column names, separated by spaces, best first, in the form that fold returns.
	synonyms string
	traits   traits
	get      func(*links.Link) any
	set      func(*Entry, cell) error
}

type traits uint8

const (
	// isDate marks a field whose cells are dates.
	isDate traits = 1 << iota
	// needsCodes marks a field that is matched by name only if the rows have codes. In other files, a
	// column such as "status" may describe the link's recipient.
	needsCodes
	// keepsSpace marks text that keeps its surrounding space when Edgelink's own export is imported.
	keepsSpace
	// secret marks a field that is exported only to a workspace's admin.
	secret
	onlyInJSON
	onlyInTables
)

const (
	urlField      = "url"
	shortURLField = "short_url"
	aliasField    = "alias"
	aliasesField  = "aliases"
	codeField     = "code"
	domainField   = "domain"
)

// fields is in the order of an export's columns. A new column goes to the end, so that the others keep their positions.
var fields = withScalarFields(slices.Concat(leadingFields, trailingFields))

// leadingFields holds the fields that have synonyms, traits or a format of their own. The fields of a link's address
// have no set, because the layout reads them together.
var leadingFields = []field{
	{
		name:     shortURLField,
		synonyms: "shortlink shortenedurl shortenedlink bitlink 短链接 短链 短网址 短地址 短连接 短链地址",
		get:      func(l *links.Link) any { return l.Domain.ShortURL(l.Code) },
	},
	{name: aliasField, synonyms: "customlink customlinks custombitlink custombitlinks"},
	{
		name: urlField,
		synonyms: "longurl destinationurl destination originalurl targeturl longlink originallink destinationlink " +
			"targetlink landingpage landingpageurl landingurl redirecturl fullurl link target " +
			"长链接 长链 长网址 长地址 长连接 长链地址 原始链接 原链接 原网址 原始网址 " +
			"目标链接 目标网址 目标地址 目标url 跳转链接 跳转地址 落地页 落地页链接 落地页地址 " +
			"链接地址 链接 网址",
		get: func(l *links.Link) any { return l.URL },
		set: textSetter(func(e *Entry) *patch.Field[string] { return &e.URL }),
	},
	{
		name:     "title",
		synonyms: "linktitle 标题 链接标题 链接名称",
		traits:   keepsSpace,
		get:      func(l *links.Link) any { return l.Title },
		set:      textSetter(func(e *Entry) *patch.Field[string] { return &e.Title }),
	},
	{
		name:     "tags",
		synonyms: "tag labels 标签",
		get:      func(l *links.Link) any { return tagList(l.Tags).orNil() },
		set:      setTags,
	},
	{
		name:     "state",
		synonyms: "status 状态",
		traits:   needsCodes,
		get:      func(l *links.Link) any { return string(l.State(time.Now())) },
		set:      setState,
	},
	{
		name: "clicks",
		synonyms: "clicksforalltime totalclicks engagementsmaxhistory totalengagements engagements visits hits " +
			"clickcount 点击次数 点击量 点击数 点击 访问次数 访问量",
		traits: needsCodes,
		get:    func(l *links.Link) any { return l.Clicks },
		set:    countSetter(func(e *Entry, n int64) { e.Clicks = n }),
	},
	{
		name:   "bots",
		traits: needsCodes,
		get:    func(l *links.Link) any { return l.Bots },
		set:    countSetter(func(e *Entry, n int64) { e.Bots = n }),
	},
	{
		name:     "first_click_at",
		synonyms: "firstclick 首次点击 首次点击时间",
		traits:   isDate | needsCodes,
		get:      func(l *links.Link) any { return orNil(l.FirstClick) },
		set:      pastTimeSetter(func(e *Entry) *time.Time { return &e.FirstClick }),
	},
	{
		name:     "created_at",
		synonyms: "datecreated created createdon createddate creationdate createdtime createtime 创建时间 创建日期 生成时间",
		traits:   isDate,
		get:      func(l *links.Link) any { return l.CreatedAt },
		set:      pastTimeSetter(func(e *Entry) *time.Time { return &e.Past.CreatedAt }),
	},
	{
		name:   "updated_at",
		traits: isDate | needsCodes,
		get:    func(l *links.Link) any { return l.UpdatedAt },
		set:    pastTimeSetter(func(e *Entry) *time.Time { return &e.Past.UpdatedAt }),
	},
	{
		name:     "starts_at",
		synonyms: "starts validsince validfrom 生效时间 生效日期",
		traits:   isDate,
		get:      func(l *links.Link) any { return orNil(l.StartsAt) },
		set:      timeSetter(func(e *Entry) *patch.Field[string] { return &e.StartsAt }),
	},
	{
		name: "expires_at",
		synonyms: "expires expiry expiration expirationdate expirydate expireson expireat validuntil " +
			"过期时间 过期日期 到期时间 到期日期 失效时间 失效日期 有效期至 有效期",
		traits: isDate,
		get:    func(l *links.Link) any { return orNil(l.ExpiresAt) },
		set:    timeSetter(func(e *Entry) *patch.Field[string] { return &e.ExpiresAt }),
	},
	{
		name:     domainField,
		synonyms: "shortdomain 域名 短域名",
		get:      func(l *links.Link) any { return l.Domain.Name() },
	},
	{
		name:     codeField,
		synonyms: "shortcode customcode slug customslug backhalf 短码 短链码 自定义短码 后缀 自定义后缀",
		get:      func(l *links.Link) any { return l.Code },
	},
	{
		name:     "notes",
		synonyms: "note 备注",
		traits:   keepsSpace,
		get:      func(l *links.Link) any { return l.Notes },
		set:      textSetter(func(e *Entry) *patch.Field[string] { return &e.Notes }),
	},
	{
		name:   "disabled_reason",
		traits: needsCodes | keepsSpace,
		get:    func(l *links.Link) any { return l.DisabledReason },
		set: func(e *Entry, c cell) error {
			e.Reason = c.text
			return nil
		},
	},
	{
		name:   "locked",
		traits: needsCodes,
		get:    func(l *links.Link) any { return orNil(l.Stopped() || l.Hold == link.ModerationReview) },
		set:    boolSetter(func(e *Entry, yes bool) { e.Past.Locked = yes }),
	},
	{
		name:   "utm",
		traits: onlyInJSON,
		get:    func(l *links.Link) any { return orNil(l.UTM) },
		set:    jsonSetter(func(e *Entry) *patch.Field[link.UTM] { return &e.UTM }),
	},
	utmField("source", func(u *link.UTM) *string { return &u.Source }),
	utmField("medium", func(u *link.UTM) *string { return &u.Medium }),
	utmField("campaign", func(u *link.UTM) *string { return &u.Campaign }),
	utmField("term", func(u *link.UTM) *string { return &u.Term }),
	utmField("content", func(u *link.UTM) *string { return &u.Content }),
	{
		name:     "fallback_url",
		synonyms: "expiredurl",
		get:      func(l *links.Link) any { return l.FallbackURL },
		set:      textSetter(func(e *Entry) *patch.Field[string] { return &e.FallbackURL }),
	},
	{
		name: "redirect_status",
		get:  func(l *links.Link) any { return orNil(int64(l.Status)) },
		set:  countSetter(func(e *Entry, n int64) { e.Status = patch.Set(int(n)) }),
	},
	{
		name:     "max_clicks",
		synonyms: "maxvisits clicklimit 点击上限",
		get:      func(l *links.Link) any { return orNil(l.MaxClicks) },
		set:      countSetter(func(e *Entry, n int64) { e.MaxClicks = patch.Set(n) }),
	},
	{
		name:   "clicks_spent",
		traits: needsCodes,
		get:    func(l *links.Link) any { return orNil(l.Spent) },
		set: countSetter(func(e *Entry, n int64) {
			e.Past.Spent = n
			e.spentGiven = true
		}),
	},
	{
		name: "rules",
		get:  func(l *links.Link) any { return listOrNil(l.Rules) },
		set:  destinationsSetter(func(e *Entry) *patch.Field[[]link.Rule] { return &e.Rules }),
	},
	{
		name: "split",
		get:  func(l *links.Link) any { return listOrNil(l.Split) },
		set:  destinationsSetter(func(e *Entry) *patch.Field[[]link.Variant] { return &e.Split }),
	},
}

// trailingFields follows leadingFields. An entry with only a name is the position of a scalar field of a link.
var trailingFields = []field{
	{name: "forward_query"},
	{name: "open_in_browser"},
	{name: "members_only"},
	{
		name: "has_password",
		get:  func(l *links.Link) any { return orNil(l.Password != "") },
		set:  boolSetter(func(e *Entry, yes bool) { e.needsPassword = e.needsPassword || yes }),
	},
	{
		name:     "password",
		synonyms: "密码 访问密码",
		set: func(e *Entry, _ cell) error {
			e.needsPassword = true
			return nil
		},
	},
	{
		name:   "password_hash",
		traits: secret | onlyInJSON,
		get:    func(l *links.Link) any { return l.Password },
		set:    textSetter(func(e *Entry) *patch.Field[string] { return &e.Password }),
	},
	{
		name:   "generated_code",
		traits: onlyInJSON,
		get:    func(l *links.Link) any { return orNil(!l.Custom) },
		set:    boolSetter(func(e *Entry, yes bool) { e.Past.Generated = yes }),
	},
	{name: aliasesField, synonyms: "别名", get: aliasesOf},
	{
		name: "metadata",
		get:  func(l *links.Link) any { return mapOrNil(l.Metadata) },
		set:  jsonSetter(func(e *Entry) *patch.Field[links.Metadata] { return &e.Metadata }),
	},
	{
		name:   "preview",
		traits: onlyInJSON | needsCodes,
		get:    func(l *links.Link) any { return orNil(l.Preview) },
		set:    jsonSetter(func(e *Entry) *patch.Field[link.Preview] { return &e.Preview }),
	},
	previewField("title", func(p *link.Preview) *string { return &p.Title }),
	previewField("description", func(p *link.Preview) *string { return &p.Description }),
	previewField("image", func(p *link.Preview) *string { return &p.Image }),
	{
		name:   "had_warning",
		traits: needsCodes,
		get:    func(l *links.Link) any { return orNil(l.Hold == link.ModerationWarn) },
		set:    boolSetter(func(e *Entry, yes bool) { e.HadWarning = yes }),
	},
}

// withScalarFields adds a column for each scalar field of a link that has none with a format of its own.
func withScalarFields(listed []field) []field {
	for _, f := range links.ScalarFields() {
		column := field{name: f.Name, get: scalarGetter(f), set: scalarSetter(f)}
		i := slices.IndexFunc(listed, func(other field) bool { return other.name == f.Name })
		if i < 0 {
			listed = append(listed, column)
		} else if listed[i].get == nil {
			listed[i] = column
		}
	}
	return listed
}

func scalarGetter(f links.Field) func(*links.Link) any {
	return func(l *links.Link) any {
		value := reflect.ValueOf(f.Get(&l.Spec))
		switch {
		case value.IsZero():
			return nil
		case value.CanInt():
			return value.Int()
		}
		return value.Interface()
	}
}

func scalarSetter(f links.Field) setter {
	switch f.Type.Kind() {
	case reflect.Bool:
		return boolSetter(func(e *Entry, yes bool) { f.Set(&e.Fields, yes) })
	case reflect.String:
		return func(e *Entry, c cell) error {
			f.Set(&e.Fields, c.text)
			return nil
		}
	default:
		return countSetter(func(e *Entry, n int64) { f.Set(&e.Fields, n) })
	}
}

func utmField(name string, part func(*link.UTM) *string) field {
	return field{
		name:   "utm_" + name,
		traits: onlyInTables,
		get:    func(l *links.Link) any { return *part(&l.UTM) },
		set: func(e *Entry, c cell) error {
			e.UTM.Given = true
			*part(&e.UTM.Value) = c.text
			return nil
		},
	}
}

func previewField(name string, part func(*link.Preview) *string) field {
	return field{
		name:     "preview_" + name,
		synonyms: "og" + name,
		traits:   onlyInTables,
		get:      func(l *links.Link) any { return *part(&l.Preview) },
		set: func(e *Entry, c cell) error {
			e.Preview.Given = true
			*part(&e.Preview.Value) = c.text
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

// rank says how well a folded column name matches the field. Lower is better, and -1 is no match.
func (f *field) rank(name string) int {
	return slices.Index(strings.Fields(strings.ReplaceAll(f.name, "_", "")+" "+f.synonyms), name)
}

func orNil[T comparable](value T) any {
	if value == *new(T) {
		return nil
	}
	return value
}

func mapOrNil(m links.Metadata) any {
	if len(m) == 0 {
		return nil
	}
	return m
}

func listOrNil[T any](list []T) any {
	if len(list) == 0 {
		return nil
	}
	return list
}
