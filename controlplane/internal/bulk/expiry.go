package bulk

import (
	"strconv"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
	"github.com/edgelink/edgelink/internal/problem"
)

// ParseExpiry parses a duration from now, such as 30d, or a date that can be read in only one way.
func ParseExpiry(text string, zone *time.Location) (time.Time, error) {
	text = strings.TrimSpace(text)
	number, inDays := strings.CutSuffix(text, "d")
	if days, err := strconv.ParseUint(number, 10, 16); inDays && err == nil {
		return time.Now().AddDate(0, 0, int(days)).UTC().Truncate(time.Second), nil
	}
	if duration, err := time.ParseDuration(text); err == nil && duration > 0 {
		return time.Now().Add(duration).UTC().Truncate(time.Second), nil
	}
	// A column with only this date tells whether the order of the day and the month is unambiguous.
	var column sheet.DateColumn
	column.See(0, text)
	order, _ := column.Order("")
	date, _ := sheet.ParseDate(text)
	t, ok := date.In(order, zone)
	if !ok || t.UnixMilli() <= 0 || t.UTC().Year() > 9999 {
		return t, problem.Invalid("expires_at", "expires_at_invalid",
			"%.40q is not one time; write it like 2030-12-31, 2030-12-31T18:00:00+08:00 or 30d", text)
	}
	return t.UTC(), nil
}
