package sheet

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/width"
)

// An Order is that of the day, the month and the year in a date.
type Order string

// The orders.
const (
	DayFirst   Order = "dmy"
	MonthFirst Order = "mdy"
	YearFirst  Order = "ymd"
)

var orders = [...]Order{DayFirst, MonthFirst, YearFirst}

// A Date is a day and a time as they were written, which may be read in several ways.
type Date struct {
	// days has, for each order, the day that it gives, if any.
	days  [len(orders)]time.Time
	clock time.Duration
	// zone is nil if none was written.
	zone *time.Location
}

var (
	chinese  = strings.NewReplacer("年", "-", "月", "-", "日", " ", "号", " ", "时", ":", "点", ":", "分", ":", "秒", "")
	filler   = regexp.MustCompile(`\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\b|(?:星期|周).|[()]|\bat\b|\bof\b`)
	zoneName = regexp.MustCompile(`([+-]\d{4}) *\(.*\)$`)
	clock    = regexp.MustCompile(
		`(?:^|[t\s,])(上午|下午)?\s*(\d\d?)(?::(\d\d?)?(?::(\d\d?(?:[.,]\d+)?)?)?\s*([ap])?(?:\.?m\.?)?|\s*([ap])\.?m\.?)` +
			`\s*(z|utc|gmt)?\s*(?:([+-])(\d\d?):?(\d\d)?)?\s*(?:utc)?$`,
	)
	dayParts = regexp.MustCompile(
		`^[\s,]*([a-z]+|\d{1,4})(?:st|nd|rd|th)?[-/.,\s]+([a-z]+|\d\d?)(?:st|nd|rd|th)?[-/.,\s]+(\d{1,4})[.,\s]*$`,
	)
	compact = regexp.MustCompile(`^((?:19|2\d)\d\d)(\d\d)(\d\d)(?:t?(\d\d)(\d\d)(\d\d)(z?))?$`)
	serial  = regexp.MustCompile(`^\d{5}(?:\.\d+)?$`)
	unix    = regexp.MustCompile(`^\d{10}(?:\d{3})?$`)
)

// ParseDate reads a date, with or without a time: in figures, with an English month,
// in Chinese, as Excel's count of days, or as Unix seconds or milliseconds.
func ParseDate(text string) (d Date, ok bool) {
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return instant(t, time.UTC), true
	}
	if len(text) > 100 {
		return d, false
	}
	switch text = strings.ToLower(strings.TrimSpace(width.Fold.String(text))); {
	case unix.MatchString(text):
		ms, _ := strconv.ParseInt((text + "000")[:13], 10, 64)
		return instant(time.UnixMilli(ms), time.UTC), true
	case serial.MatchString(text):
		days, _ := strconv.ParseFloat(text, 64)
		return instant(time.Date(1899, 12, 30, 0, 0, int(days*86400+.5), 0, time.UTC), nil), true
	case compact.MatchString(text):
		text = strings.TrimSuffix(compact.ReplaceAllString(text, "$1-$2-$3 $4:$5:$6$7"), " ::")
	}
	text = strings.TrimSpace(chinese.Replace(filler.ReplaceAllString(zoneName.ReplaceAllString(text, "$1"), "")))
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
	if named := monthOf(m[1]) + monthOf(m[2]); named > 0 || len(m[1]) == 4 { // no order is in question
		for _, day := range d.days {
			if !day.IsZero() {
				d.days = [...]time.Time{day, day, day}
				break
			}
		}
	}
	return d, d.days != [len(orders)]time.Time{}
}

func instant(t time.Time, zone *time.Location) Date {
	day := t.UTC().Truncate(24 * time.Hour)
	return Date{[...]time.Time{day, day, day}, t.Sub(day), zone}
}

func (d *Date) setClock(m []string) bool {
	number := func(text string) int { n, _ := strconv.Atoi(text); return n }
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
	d.clock = time.Duration(
		hour,
	)*time.Hour + time.Duration(
		minute,
	)*time.Minute + time.Duration(
		seconds*1000+.5,
	)*time.Millisecond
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

// In returns the time that the date is in an order and, unless it has its own, a zone.
func (d Date) In(order Order, zone *time.Location) (_ time.Time, ok bool) {
	if d.zone != nil {
		zone = d.zone
	}
	for i, day := range d.days {
		if orders[i] == order && !day.IsZero() {
			return time.Date(
				day.Year(),
				day.Month(),
				day.Day(),
				0,
				0,
				int(d.clock/time.Second),
				int(d.clock%time.Second),
				zone,
			), true
		}
	}
	return time.Time{}, false
}
