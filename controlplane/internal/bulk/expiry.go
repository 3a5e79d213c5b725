package bulk

import (
	"strconv"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
	"github.com/edgelink/edgelink/internal/problem"
)

// ParseExpiry reads a span from now, or a date that can be read in only one way.
func ParseExpiry(text string, zone *time.Location) (time.Time, error) {
	text = strings.TrimSpace(text)
	number, inDays := strings.CutSuffix(text, "d")
	if days, err := strconv.ParseUint(number, 10, 16); inDays && err == nil {
		return time.Now().AddDate(0, 0, int(days)).UTC().Truncate(time.Second), nil
	}
	if span, err := time.ParseDuration(text); err == nil && span > 0 {
		return time.Now().Add(span).UTC().Truncate(time.Second), nil
	}
	var alone sheet.DateColumn
	alone.See(0, text)
	order, _ := alone.Order("")
	date, _ := sheet.ParseDate(text)
	t, ok := date.In(order, zone)
	if !ok || t.UnixMilli() <= 0 || t.UTC().Year() > 9999 {
		return t, problem.Invalid(
			"expires_at",
			"expires_at_invalid",
			"%.40q is not one time; write it like 2030-12-31, 2030-12-31T18:00:00+08:00 or 30d",
			text,
		)
	}
	return t.UTC(), nil
}
