package sheet

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/width"
)

// An Order is the order of the day, the month and the year in a written date.
type Order string

// The orders.
const (
	DayFirst   Order = "dmy"
	MonthFirst Order = "mdy"
	YearFirst  Order = "ymd"
)

var orders = [...]Order{DayFirst, MonthFirst, YearFirst}

// A Date is a parsed date and time whose meaning may depend on the [Order].
type Date struct {
	// days holds the day that each of the orders gives, or the zero time if the date is invalid in that order.
	days  [len(orders)]time.Time
	clock time.Duration
	// zone is nil if the text has no time zone.
	zone *time.Location
}

var (
	chinese  = strings.NewReplacer("年", "-", "月", "-", "日", " ", "号", " ", "时", ":", "点", ":", "分", ":", "秒", "")
	filler   = regexp.MustCompile(`\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\b|(?:星期|周).|[()]|\bat\b|\bof\b`)
	zoneName = regexp.MustCompile(`([+-]\d{4}) *\(.*\)$`)
	// The groups of clock are: 1 the Chinese AM or PM, 2 the hour, 3 the minute, 4 the seconds, 5 or 6 the
	// English AM or PM, 7 a name of UTC, and 8 to 10 the sign, the hours and the minutes of an offset.
	clock = regexp.MustCompile(`(?:^|[t\s,])(上午|下午)?\s*(\d\d?)` +
		`(?::(\d\d?)?(?::(\d\d?(?:[.,]\d+)?)?)?\s*([ap])?(?:\.?m\.?)?|\s*([ap])\.?m\.?)` +
		`\s*(z|utc|gmt)?\s*(?:([+-])(\d\d?):?(\d\d)?)?\s*(?:utc)?$`)
	dayParts = regexp.MustCompile(`^[\s,]*([a-z]+|\d{1,4})(?:st|nd|rd|th)?[-/.,\s]+` +
		`([a-z]+|\d\d?)(?:st|nd|rd|th)?[-/.,\s]+(\d{1,4})[.,\s]*$`)
	compact = regexp.MustCompile(`^((?:19|2\d)\d\d)(\d\d)(\d\d)(?:t?(\d\d)(\d\d)(\d\d)(z?))?$`)
	serial  = regexp.MustCompile(`^\d{5}(?:\.\d+)?$`)
	unix    = regexp.MustCompile(`^\d{10}(?:\d{3})?$`)
)

// ParseDate parses a date, with or without a time. The date may be in digits, have an English month, be
// in Chinese, be an Excel serial number, or be Unix seconds or milliseconds.
func ParseDate(text string) (d Date, ok bool) {
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return instant(t, time.UTC), true
	}
	if len(text) > 100 {
		return d, false
	}
	text = strings.ToLower(strings.TrimSpace(width.Fold.String(text)))
	switch {
	case unix.MatchString(text):
		ms, _ := strconv.ParseInt((text + "000")[:13], 10, 64)
		return instant(time.UnixMilli(ms), time.UTC), true
	case serial.MatchString(text):
		days, _ := strconv.ParseFloat(text, 64)
		return instant(time.Date(1899, 12, 30, 0, 0, int(days*86400+.5), 0, time.UTC), nil), true
	case compact.MatchString(text):
		text = strings.TrimSuffix(compact.ReplaceAllString(text, "$1-$2-$3 $4:$5:$6$7"), " ::")
	}
	text = zoneName.ReplaceAllString(text, "$1")
	text = filler.ReplaceAllString(text, "")
	text = strings.TrimSpace(chinese.Replace(text))
	if m := clock.FindStringSubmatch(text); m != nil {
		text = strings.TrimSuffix(text, m[0])
		if !d.setClock(m) {
			return d, false
		}
	}
	m := dayParts.FindStringSubmatch(text)
	if m == nil {
		return d, false
	}
	d.days = [...]time.Time{dayOf(m[3], m[2], m[1]), dayOf(m[3], m[1], m[2]), dayOf(m[1], m[2], m[3])}
	// A month's name, or a leading four-digit year, makes the date unambiguous.
	hasMonthName := monthOf(m[1]) > 0 || monthOf(m[2]) > 0
	if hasMonthName || len(m[1]) == 4 {
		for _, day := range d.days {
			if !day.IsZero() {
				d.days = [...]time.Time{day, day, day}
				break
			}
		}
	}
	return d, d.days != [len(orders)]time.Time{}
}

// instant returns an unambiguous Date with the day and the time that t has in UTC.
func instant(t time.Time, zone *time.Location) Date {
	day := t.UTC().Truncate(24 * time.Hour)
	return Date{[...]time.Time{day, day, day}, t.Sub(day), zone}
}

// setClock sets the time of day and the zone from a match of the clock pattern. It reports whether they are valid.
func (d *Date) setClock(m []string) bool {
	number := func(text string) int {
		n, _ := strconv.Atoi(text) // A group that did not match counts as zero.
		return n
	}
	hour := number(m[2])
	minute := number(m[3])
	seconds, _ := strconv.ParseFloat(strings.Replace(m[4], ",", ".", 1), 64)
	switch half := m[1] + m[5] + m[6]; {
	case half == "" || hour > 12:
	case half == "p" || half == "下午":
		hour = hour%12 + 12
	default:
		hour %= 12
	}
	millis := time.Duration(seconds*1000+.5) * time.Millisecond
	d.clock = time.Duration(hour)*time.Hour + time.Duration(minute)*time.Minute + millis
	if m[7]+m[8] != "" {
		offset := (number(m[9])*60 + number(m[10])) * 60
		if m[8] == "-" {
			offset = -offset
		}
		d.zone = time.FixedZone("", offset)
	}
	return d.clock <= 24*time.Hour && minute < 60 && seconds < 60 && number(m[9]) <= 14
}

func monthOf(name string) int {
	for m := time.January; m <= time.December; m++ {
		if len(name) >= 3 && strings.HasPrefix(strings.ToLower(m.String()), name) {
			return int(m)
		}
	}
	return 0
}

// dayOf returns the zero time if there is no such day.
func dayOf(year, month, day string) time.Time {
	y, _ := strconv.Atoi(year)
	d, _ := strconv.Atoi(day)
	m, err := strconv.Atoi(month)
	if err != nil {
		m = monthOf(month)
	}
	if len(year) == 2 {
		y += 2000
	}
	t := time.Date(y, time.Month(m), d, 0, 0, 0, 0, time.UTC)
	if y < 1000 || len(day) > 2 || int(t.Month()) != m || t.Day() != d {
		return time.Time{}
	}
	return t
}

// In returns the date as a time, read in the given order. The zone applies unless the date has its own.
// It returns false if the date is invalid in that order.
func (d Date) In(order Order, zone *time.Location) (_ time.Time, ok bool) {
	if d.zone != nil {
		zone = d.zone
	}
	for i, day := range d.days {
		if orders[i] == order && !day.IsZero() {
			seconds := int(d.clock / time.Second)
			nanos := int(d.clock % time.Second)
			return time.Date(day.Year(), day.Month(), day.Day(), 0, 0, seconds, nanos, zone), true
		}
	}
	return time.Time{}, false
}
