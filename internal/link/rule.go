package link

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/language"

	"github.com/edgelink/edgelink/internal/visitor"
)

// A Rule sends the visitors who meet all its conditions to its own destination.
type Rule struct {
	Device      Choices            `json:"device,omitempty"`
	OS          Choices            `json:"os,omitempty"`
	Browser     Choices            `json:"browser,omitempty"`
	App         Choices            `json:"app,omitempty" doc:"The app in whose in-app browser the link is opened. The values any and none match every app and no app."`
	Country     Choices            `json:"country,omitempty" doc:"ISO country codes, such as CN."`
	Region      Choices            `json:"region,omitempty" doc:"Region names, spelled as in the statistics."`
	Language    Choices            `json:"language,omitempty" doc:"Language tags, such as de or zh-TW, which are compared with the visitor's preferred language."`
	Query       map[string]Choices `json:"query,omitempty" doc:"Query parameters of the short link, each with the values that match, or * for any value."`
	From        time.Time          `json:"from,omitzero"`
	Until       time.Time          `json:"until,omitzero"`
	Days        Choices            `json:"days,omitempty" doc:"Days of the week: mon, tue, wed, thu, fri, sat or sun."`
	Hours       string             `json:"hours,omitempty" doc:"A range of the time of day, such as 09:00-18:00. It may run past midnight."`
	TimeZone    string             `json:"time_zone,omitempty" doc:"The time zone of days and hours. The default is the workspace's time zone when the rule is saved."`
	URL         string             `json:"url" required:"false"`
	FallbackURL string             `json:"fallback_url,omitempty" doc:"The store or web page for visitors who lack the app that url opens."`
}

// Choices is a condition that is met by any of its values. In JSON it is a list of strings, or a single string.
type Choices []string

// UnmarshalJSON implements [json.Unmarshaler].
func (c *Choices) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]string)(c))
}

// The special values of [Rule.App], and the wildcard value of [Rule.Query].
const anyApp, noApp, anyValue = "any", "none", "*"

var weekdays = []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}

// matches reports whether the condition is unset or has the value, in any case.
func (c Choices) matches(value string) bool {
	return len(c) == 0 || slices.ContainsFunc(c, func(choice string) bool { return strings.EqualFold(choice, value) })
}

// FirstUnmetCondition returns the name of the first condition that a visitor does not meet, or "".
func (r *Rule) FirstUnmetCondition(v *visitor.Visitor, now time.Time) string {
	kindOfApp := anyApp
	if v.App == "" {
		kindOfApp = noApp
	}
	switch {
	case !r.Device.matches(v.Device):
		return "device"
	case !r.OS.matches(v.OS):
		return "os"
	case !r.Browser.matches(v.Browser):
		return "browser"
	case !r.App.matches(v.App) && !r.App.matches(kindOfApp):
		return "app"
	case !r.Country.matches(v.Country):
		return "country"
	case !r.Region.matches(v.Region):
		return "region"
	case len(r.Language) > 0 && !matchesLanguage(v.Language(), r.Language):
		return "language"
	case !r.matchesQuery(v.Query):
		return "query"
	case now.Before(r.From):
		return "from"
	case !r.Until.IsZero() && !now.Before(r.Until):
		return "until"
	}
	return r.unmetDayOrHours(now)
}

// matchesLanguage reports whether a language tag has all the subtags of one of the choices: zh-Hant-TW matches both zh
// and zh-TW. The script of Chinese is inferred, because browsers usually leave it out.
func matchesLanguage(tag string, choices Choices) bool {
	parts := Choices(strings.Split(tag, "-"))
	if strings.EqualFold(parts[0], "zh") {
		script, _ := language.Make(tag).Script()
		parts = append(parts, script.String())
	}
	return slices.ContainsFunc(choices, func(choice string) bool {
		wanted := strings.Split(choice, "-")
		return strings.EqualFold(wanted[0], parts[0]) &&
			!slices.ContainsFunc(wanted[1:], func(part string) bool { return !parts.matches(part) })
	})
}

// matchesQuery reports whether the query has each of the rule's parameters, with a matching value.
func (r *Rule) matchesQuery(query string) bool {
	for name, values := range r.Query {
		if !hasParameter(query, name, values) {
			return false
		}
	}
	return true
}

func hasParameter(query, name string, values Choices) bool {
	for pair := range strings.SplitSeq(query, "&") {
		_, value, _ := strings.Cut(pair, "=")
		if parameterName(pair) == name && (values.matches(anyValue) || values.matches(unescapeQuery(value))) {
			return true
		}
	}
	return false
}

// unmetDayOrHours returns the name of the first condition on days and hours that is not met, or "".
func (r *Rule) unmetDayOrHours(now time.Time) string {
	if r.TimeZone == "" {
		return ""
	}
	zone, err := ParseZone(r.TimeZone)
	if err != nil { // An edge never gets here, because such a link is not [Record.Supported].
		return "time_zone"
	}
	local := now.In(zone)
	if !r.Days.matches(weekdays[local.Weekday()]) {
		return "days"
	}
	if !withinHours(r.Hours, local.Format("15:04")) {
		return "hours"
	}
	return ""
}

// withinHours reports whether a time of day is in a range such as "09:00-18:00". An empty range has all times.
// Hours and minutes are stored with two digits each, so times compare correctly as text.
func withinHours(hours, clock string) bool {
	from, until, limited := strings.Cut(hours, "-")
	switch {
	case !limited:
		return true
	case from < until:
		return from <= clock && clock < until
	default: // The range runs past midnight.
		return from <= clock || clock < until
	}
}
