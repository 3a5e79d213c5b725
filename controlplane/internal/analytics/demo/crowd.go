package demo

import (
	crand "crypto/rand"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/visitor"
	"github.com/edgelink/edgelink/internal/wire"
)

// A crowd is made-up visitors.
type crowd struct {
	*rand.Rand
	now time.Time
}

func newCrowd(now time.Time) crowd { return crowd{rand.New(rand.NewPCG(1, 2)), now} }

// The earlier in each list, the more frequent.
var (
	places = [][3]string{
		{
			"CN",
			"Guangdong",
			"Shenzhen",
		},
		{"US", "California", "San Francisco"},
		{"CN", "Shanghai", "Shanghai"},
		{"DE", "Berlin", "Berlin"},
		{
			"US",
			"New York",
			"New York",
		},
		{"CN", "Zhejiang", "Hangzhou"},
		{"GB", "England", "London"},
		{"JP", "Tokyo", "Tokyo"},
		{"IN", "Karnataka", "Bengaluru"},
		{"BR", "São Paulo", "São Paulo"},
		{"FR", "Île-de-France", "Paris"},
	}
	software = []visitor.UserAgentInfo{
		{
			Device:  "Phone",
			OS:      "iOS",
			Browser: "Safari",
		},
		{Device: "Phone", OS: "Android", Browser: "WebView", App: "WeChat"},
		{Device: "Desktop", OS: "Windows", Browser: "Chrome"},
		{Device: "Phone", OS: "Android", Browser: "Chrome"},
		{
			Device:  "Desktop",
			OS:      "macOS",
			Browser: "Safari",
		},
		{Device: "Phone", OS: "iOS", Browser: "WebView", App: "Instagram"},
		{
			Device:  "Phone",
			OS:      "HarmonyOS",
			Browser: "Huawei Browser",
		},
		{Device: "Desktop", OS: "Windows", Browser: "Edge"},
		{Device: "Tablet", OS: "iOS", Browser: "Safari"},
		{Device: "Desktop", OS: "Linux", Browser: "Firefox"},
	}
	referrers = []string{"", "search.example", "social.example", "mail.example", "news.example", "forum.example"}
	channels  = []string{"", "sms", "newsletter", "poster"}
	bots      = []string{"preview", "crawler", "scanner"}
)

func pick[T any](c crowd, list []T) T {
	return list[int(c.ExpFloat64()*float64(len(list))/3)%len(list)]
}

// visit returns all of a link's clicks.
func (c crowd) visit(l links.Link, plan campaign) *wire.ClickBatch {
	b := &wire.ClickBatch{LogID: "demo-" + crand.Text(), Strings: []string{""}}
	for age := range 24 * plan.days {
		hour := l.CreatedAt.Add(time.Duration(age) * time.Hour).In(c.now.Location())
		for range int(plan.pace(hour, age)*(0.6+0.8*c.Float64()) + c.Float64()) {
			c.click(b, l, hour.Add(time.Duration(c.Int64N(int64(time.Hour)))))
		}
	}
	b.To = int64(len(b.Clicks))
	return b
}

// pace returns the clicks to expect in an hour, which are fewer at night and on weekends.
func (plan campaign) pace(hour time.Time, age int) float64 {
	pace := float64(plan.perDay) / 24 * (1 + 0.8*math.Sin(float64(hour.Hour()-9)*math.Pi/12))
	if hour.Weekday() == time.Saturday || hour.Weekday() == time.Sunday {
		pace *= 0.7
	}
	if days := float64(age) / 24; plan.viral {
		pace *= 0.4 + 8*days*math.Exp(-days)
	}
	return pace
}

func (c crowd) click(b *wire.ClickBatch, l links.Link, at time.Time) {
	place := pick(c, places)
	person := c.Uint64N(12_000)
	v := visitor.Visitor{UserAgentInfo: pick(c, software), Country: place[0], UserAgent: strconv.FormatUint(person, 10)}
	if c.IntN(14) == 0 {
		v.Bot = pick(c, bots)
	}
	click := wire.Click{Offset: int64(len(b.Clicks)), Time: at.UnixMilli(), Visitor: xxhash.Sum64String(v.UserAgent)}
	click.Link = indexIn(
		&b.Links,
		wire.ClickedLink{ID: l.ID, Key: l.Record().Key, Target: l.Record().AnswerFor(&v, c.now, "").Target},
	)
	for label, word := range [wire.NumDimensions]string{
		wire.Country: place[0], wire.Region: place[1] + "\t" + place[0], wire.City: place[2] + "\t" + place[1] + "\t" + place[0],
		wire.Device: v.Device, wire.OS: v.OS, wire.Browser: v.Browser, wire.App: v.App, wire.Bot: v.Bot,
		wire.Referrer: pick(c, referrers), wire.Channel: pick(c, channels), wire.Edge: "demo",
	} {
		click.Dimensions[label] = indexIn(&b.Strings, word)
	}
	b.Clicks = append(b.Clicks, click)
}

// indexIn returns where an item is in one of a batch's lists, to which it may add it.
func indexIn[T comparable](list *[]T, item T) uint16 {
	if !slices.Contains(*list, item) {
		*list = append(*list, item)
	}
	return uint16(slices.Index(*list, item))
}
