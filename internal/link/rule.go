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
	Device   Choices            `json:"device,omitempty"`
	OS       Choices            `json:"os,omitempty"`
	Browser  Choices            `json:"browser,omitempty"`
	App      Choices            `json:"app,omitempty" doc:"The app whose own browser it is, or any, or none."`
	Country  Choices            `json:"country,omitempty" doc:"ISO codes, as CN."`
	Region   Choices            `json:"region,omitempty" doc:"Names as in the statistics."`
	Language Choices            `json:"language,omitempty" doc:"Tags, as de or zh-TW, for the language that the visitor wants most."`
	Query    map[string]Choices `json:"query,omitempty" doc:"Parameters of the short link, each with its values, or * for any."`
	From     time.Time          `json:"from,omitzero"`
	Until    time.Time          `json:"until,omitzero"`
	Days     Choices            `json:"days,omitempty" doc:"Of mon, tue, wed, thu, fri, sat and sun."`
	Hours    string             `json:"hours,omitempty" doc:"As 09:00-18:00, which may run past midnight."`
	TimeZone string             `json:"time_zone,omitempty" doc:"For days and hours. Without it, the workspace's at the time of writing."`
	URL      string             `json:"url" required:"false"`
}

// Choices is a condition that any of its values meets. In JSON, one may stand alone.
type Choices []string

// UnmarshalJSON implements [json.Unmarshaler].
func (c *Choices) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]string)(c))
}

// The values of App that name no app, and the value of a parameter that names none.
const anyApp, noApp, anyValue = "any", "none", "*"

var weekdays = []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}

func (c Choices) admit(value string) bool {
	return len(c) == 0 || slices.ContainsFunc(c, func(choice string) bool { return strings.EqualFold(choice, value) })
}

// FirstUnmetCondition returns the name of the first condition that a visitor does not meet, or "".
func (r *Rule) FirstUnmetCondition(v *visitor.Visitor, now time.Time) string {
	kindOfApp := anyApp
	if v.App == "" {
		kindOfApp = noApp
	}
	switch {
	case !r.Device.admit(v.Device):
		return "device"
	case !r.OS.admit(v.OS):
		return "os"
	case !r.Browser.admit(v.Browser):
		return "browser"
	case !r.App.admit(v.App) && !r.App.admit(kindOfApp):
		return "app"
	case !r.Country.admit(v.Country):
		return "country"
	case !r.Region.admit(v.Region):
		return "region"
	case len(r.Language) > 0 && !speaks(v.Language(), r.Language):
		return "language"
	case !r.admitsQuery(v.Query):
		return "query"
	case now.Before(r.From):
		return "from"
	case !r.Until.IsZero() && !now.Before(r.Until):
		return "until"
	}
	return r.unmetByClock(now)
}

// speaks reports whether a tag has all the parts of a choice, as zh-Hant-TW has
// those of zh and of zh-TW. Browsers mostly leave out the script of Chinese.
func speaks(tag string, choices Choices) bool {
	parts := Choices(strings.Split(tag, "-"))
	if strings.EqualFold(parts[0], "zh") {
		script, _ := language.Make(tag).Script()
		parts = append(parts, script.String())
	}
	return slices.ContainsFunc(choices, func(choice string) bool {
		wanted := strings.Split(choice, "-")
		return strings.EqualFold(wanted[0], parts[0]) &&
			!slices.ContainsFunc(wanted[1:], func(part string) bool { return !parts.admit(part) })
	})
}

func (r *Rule) admitsQuery(query string) bool {
	for name, values := range r.Query {
		found := false
		for pair := range strings.SplitSeq(query, "&") {
			_, value, _ := strings.Cut(pair, "=")
			if found = parameterName(pair) == name &&
				(values.admit(anyValue) || values.admit(unescapeQuery(value))); found {
				break
			}
		}
		if !found {
			return false
		}
	}
	return true
}

func (r *Rule) unmetByClock(now time.Time) string {
	if r.TimeZone == "" {
		return ""
	}
	zone, err := ParseZone(r.TimeZone)
	if err != nil { // An edge never gets here, because such a link is not [Record.Supported].
		return "time_zone"
	}
	local := now.In(zone)
	if !r.Days.admit(weekdays[local.Weekday()]) {
		return "days"
	}
	// Times of day are stored with two digits each, and so compare as text.
	from, until, limited := strings.Cut(r.Hours, "-")
	clock := local.Format("15:04")
	if begun, ended := clock >= from, clock >= until; limited && (from < until) == (begun == ended) {
		return "hours"
	}
	return ""
}
