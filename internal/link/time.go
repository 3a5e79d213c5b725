package link

import (
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // Zone names must not depend on the machine.

	"github.com/edgelink/edgelink/internal/problem"
)

// ParseTime reads an RFC 3339 time, to the millisecond. Empty text is the zero time.
func ParseTime(field, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	t, err := time.Parse(time.RFC3339, strings.ToUpper(strings.Replace(strings.TrimSpace(text), " ", "T", 1)))
	switch {
	case err != nil:
		return time.Time{}, problem.Invalid(field, field+"_invalid",
			"%.40q is not a time with its offset; write it like 2030-01-01T12:00:00+08:00", text)
	case t.UnixMilli() <= 0 || t.UTC().Year() > 9999:
		return time.Time{}, problem.Invalid(field, field+"_invalid",
			"%.40q is not between 1970 and 9999; for no time at all, send null", text)
	}
	return time.UnixMilli(t.UnixMilli()).UTC(), nil
}

// zones caches time zones by name, because loading one for each visitor would be too slow.
var zones sync.Map

// ParseZone returns the time zone with an IANA name.
func ParseZone(name string) (*time.Location, error) {
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" || name == "Local" || strings.Contains(name, "//") || strings.Contains(name, ".") {
		return nil, problem.Invalid("time_zone", "time_zone_unknown",
			"%.64q is not a time zone; write it like Asia/Shanghai", name)
	}
	zones.Store(name, zone)
	return zone, nil
}
