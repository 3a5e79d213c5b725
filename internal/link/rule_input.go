package link

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/language"

	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/visitor"
)

// aliases are other spellings that people use for the values of conditions.
var aliases = map[string]string{
	"mobile":    "Phone",
	"pc":        "Desktop",
	"mac":       "macOS",
	"weixin":    "WeChat",
	"微信":        "WeChat",
	"twitter":   "X",
	"monday":    "mon",
	"tuesday":   "tue",
	"wednesday": "wed",
	"thursday":  "thu",
	"friday":    "fri",
	"saturday":  "sat",
	"sunday":    "sun",
}

var hoursFormat = regexp.MustCompile(`^(\d\d?)(?::([0-5]\d))? *[-–] *(\d\d?)(?::([0-5]\d))?$`)

// Canonical returns a rule that a user has entered in its stored form. It refuses a rule that could never match,
// and one without conditions. zone is the default time zone.
func (r Rule) Canonical(zone string) (Rule, error) {
	devices, systems, browsers, apps := visitor.KnownUserAgentValues()
	for _, c := range []struct {
		name    string
		choices *Choices
		parse   func(string) (string, error)
	}{
		{"device", &r.Device, oneOf(devices)},
		{"os", &r.OS, oneOf(systems)},
		{"browser", &r.Browser, oneOf(browsers)},
		{"app", &r.App, oneOf(append(apps, anyApp, noApp))},
		{"days", &r.Days, oneOf(weekdays)},
		{"country", &r.Country, parseCountry},
		{"region", &r.Region, parseRegion},
		{"language", &r.Language, parseLanguage},
	} {
		if *c.choices != nil && len(*c.choices) == 0 {
			return Rule{}, invalidRule("its list for %s is empty", c.name)
		}
		var parsed Choices
		for _, given := range *c.choices {
			value, err := c.parse(strings.TrimSpace(given))
			if err != nil {
				return Rule{}, invalidRule("the %s %.40q is not %v", c.name, given, err)
			}
			parsed = append(parsed, value)
		}
		*c.choices = parsed
	}
	for name, values := range r.Query {
		if name == "" || len(values) == 0 {
			return Rule{}, invalidRule("a query parameter needs a name, and a value or * for any")
		}
	}
	if len(r.Query) == 0 {
		r.Query = nil
	}
	r, err := r.canonicalTimes(zone)
	if err != nil {
		return r, err
	}
	if reflect.DeepEqual(r, Rule{URL: r.URL, FallbackURL: r.FallbackURL}) {
		return r, invalidRule("it has no condition; the link's own url is for everyone else")
	}
	return r, nil
}

func (r Rule) canonicalTimes(zone string) (Rule, error) {
	r.From = r.From.UTC()
	r.Until = r.Until.UTC()
	if r.From.Year() < 1 || max(r.From.Year(), r.Until.Year()) > 9999 {
		return Rule{}, invalidRule("its times are not between the years 1 and 9999")
	}
	if !r.Until.IsZero() && !r.From.Before(r.Until) {
		return Rule{}, invalidRule("until is not after from")
	}
	if r.Hours != "" {
		from, until, ok := parseHours(r.Hours)
		if !ok {
			return Rule{}, invalidRule("the hours %.40q are not two different times of day, like 09:00-18:00", r.Hours)
		}
		r.Hours = from + "-" + until
	}
	r.TimeZone = cmp.Or(r.TimeZone, zone)
	if r.Hours == "" && len(r.Days) == 0 {
		r.TimeZone = ""
		return r, nil
	}
	_, err := ParseZone(r.TimeZone)
	return r, err
}

func parseHours(text string) (from, until string, ok bool) {
	m := hoursFormat.FindStringSubmatch(strings.TrimSpace(text))
	if m == nil {
		return "", "", false
	}
	clock := func(hour, minute string) string {
		h, _ := strconv.Atoi(hour)
		return fmt.Sprintf("%02d:%s", h, cmp.Or(minute, "00"))
	}
	from = clock(m[1], m[2])
	until = clock(m[3], m[4])
	return from, until, from < "24:00" && until <= "24:00" && from != until
}

// oneOf returns a parser that accepts the given names and their aliases, in any case. Like the errors of
// the parsers below, its error completes the sentence "the value is not ...".
func oneOf(names []string) func(string) (string, error) {
	return func(text string) (string, error) {
		text = cmp.Or(aliases[strings.ToLower(text)], text)
		if i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, text) }); i >= 0 {
			return names[i], nil
		}
		return "", problem.Errorf("one of %s", strings.Join(names, ", "))
	}
}

func parseCountry(text string) (string, error) {
	region, err := language.ParseRegion(text)
	region = region.Canonicalize() // This turns UK into GB.
	if err != nil || !region.IsCountry() {
		return "", problem.Errorf("an ISO code, like CN or US")
	}
	return region.String(), nil
}

func parseRegion(text string) (string, error) {
	if text == "" {
		return "", problem.Errorf("a name, like Guangdong")
	}
	return text, nil
}

func parseLanguage(text string) (string, error) {
	tag, err := language.Raw.Parse(text)
	if err != nil || tag.IsRoot() {
		return "", problem.Errorf("a language tag, like de or zh-TW")
	}
	return tag.String(), nil
}

func invalidRule(format string, args ...any) error {
	return problem.Invalid("rules", "rule_invalid", format, args...)
}
