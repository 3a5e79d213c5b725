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

// A generator makes up clicks. Its seed is fixed, so that every demo looks alike.
type generator struct {
	*rand.Rand
	now time.Time
}

func newGenerator(now time.Time) generator {
	return generator{Rand: rand.New(rand.NewPCG(1, 2)), now: now}
}

// In each of these lists, the earlier entries are picked more often.
var (
	locations = []struct{ country, region, city string }{
		{country: "CN", region: "Guangdong", city: "Shenzhen"},
		{country: "US", region: "California", city: "San Francisco"},
		{country: "CN", region: "Shanghai", city: "Shanghai"},
		{country: "DE", region: "Berlin", city: "Berlin"},
		{country: "US", region: "New York", city: "New York"},
		{country: "CN", region: "Zhejiang", city: "Hangzhou"},
		{country: "GB", region: "England", city: "London"},
		{country: "JP", region: "Tokyo", city: "Tokyo"},
		{country: "IN", region: "Karnataka", city: "Bengaluru"},
		{country: "BR", region: "São Paulo", city: "São Paulo"},
		{country: "FR", region: "Île-de-France", city: "Paris"},
	}
	userAgents = []visitor.UserAgentInfo{
		{Device: "Phone", OS: "iOS", Browser: "Safari"},
		{Device: "Phone", OS: "Android", Browser: "WebView", App: "WeChat"},
		{Device: "Desktop", OS: "Windows", Browser: "Chrome"},
		{Device: "Phone", OS: "Android", Browser: "Chrome"},
		{Device: "Desktop", OS: "macOS", Browser: "Safari"},
		{Device: "Phone", OS: "iOS", Browser: "WebView", App: "Instagram"},
		{Device: "Phone", OS: "HarmonyOS", Browser: "Huawei Browser"},
		{Device: "Desktop", OS: "Windows", Browser: "Edge"},
		{Device: "Tablet", OS: "iOS", Browser: "Safari"},
		{Device: "Desktop", OS: "Linux", Browser: "Firefox"},
	}
	referrers = []string{"", "search.example", "social.example", "mail.example", "news.example", "forum.example"}
	channels  = []string{"", "sms", "newsletter", "poster"}
	bots      = []string{"preview", "crawler", "scanner"}
)

// pick returns a random entry of a list, with an exponential bias towards the start.
func pick[T any](g generator, list []T) T {
	return list[int(g.ExpFloat64()*float64(len(list))/3)%len(list)]
}

// clicksOf returns all the clicks of a campaign, as a batch from a click log of its own.
func (g generator) clicksOf(l links.Link, plan campaign) *wire.ClickBatch {
	b := &wire.ClickBatch{LogID: "demo-" + crand.Text(), Strings: []string{""}}
	for ageHours := range 24 * plan.days {
		hour := l.CreatedAt.Add(time.Duration(ageHours) * time.Hour).In(g.now.Location())
		for range int(plan.hourlyRate(hour, ageHours)*(0.6+0.8*g.Float64()) + g.Float64()) {
			g.addClick(b, l, hour.Add(time.Duration(g.Int64N(int64(time.Hour)))))
		}
	}
	b.To = int64(len(b.Clicks))
	return b
}

// hourlyRate returns the clicks to expect in an hour, which are fewer at night and on weekends.
func (plan campaign) hourlyRate(hour time.Time, ageHours int) float64 {
	rate := float64(plan.perDay) / 24 * (1 + 0.8*math.Sin(float64(hour.Hour()-9)*math.Pi/12))
	if hour.Weekday() == time.Saturday || hour.Weekday() == time.Sunday {
		rate *= 0.7
	}
	if plan.viral {
		days := float64(ageHours) / 24
		rate *= 0.4 + 8*days*math.Exp(-days)
	}
	return rate
}

func (g generator) addClick(b *wire.ClickBatch, l links.Link, at time.Time) {
	location := pick(g, locations)
	person := g.Uint64N(12_000)
	v := visitor.Visitor{
		UserAgentInfo: pick(g, userAgents),
		Country:       location.country,
		UserAgent:     strconv.FormatUint(person, 10),
	}
	if g.IntN(14) == 0 {
		v.Bot = pick(g, bots)
	}
	click := wire.Click{Offset: int64(len(b.Clicks)), Time: at.UnixMilli(), Visitor: xxhash.Sum64String(v.UserAgent)}
	record := l.Record()
	target := record.AnswerFor(&v, g.now, "").Target
	click.Link = intern(&b.Links, wire.ClickedLink{ID: l.ID, Key: record.Key, Target: target})
	values := [wire.NumDimensions]string{
		wire.Country:  location.country,
		wire.Region:   location.region + "\t" + location.country,
		wire.City:     location.city + "\t" + location.region + "\t" + location.country,
		wire.Device:   v.Device,
		wire.OS:       v.OS,
		wire.Browser:  v.Browser,
		wire.App:      v.App,
		wire.Bot:      v.Bot,
		wire.Referrer: pick(g, referrers),
		wire.Channel:  pick(g, channels),
		wire.Edge:     "demo",
	}
	for dimension, value := range values {
		click.Dimensions[dimension] = intern(&b.Strings, value)
	}
	b.Clicks = append(b.Clicks, click)
}

// intern returns the index of an item in one of a batch's tables, and appends the item if it is new.
func intern[T comparable](list *[]T, item T) uint16 {
	if !slices.Contains(*list, item) {
		*list = append(*list, item)
	}
	return uint16(slices.Index(*list, item))
}
