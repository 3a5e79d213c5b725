package api

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/stats"
)

// describeBreakdowns completes the schemas of reports and of single clicks from the descriptions of the breakdowns.
func describeBreakdowns(schemas huma.Registry) {
	var common, perLink []string
	for _, d := range rollup.Breakdowns {
		if d.PerLink() {
			perLink = append(perLink, d.String())
		} else {
			common = append(common, d.String())
		}
	}
	report := schemas.Schema(reflect.TypeFor[stats.Report](), false, "")
	report.Properties["breakdowns"].Description = fmt.Sprintf(
		"The clicks by %s, and for a link also by %s. Each breakdown adds up to clicks.",
		strings.Join(common, ", "), strings.Join(perLink, ", "))

	click := schemas.Schema(reflect.TypeFor[clicks.Click](), false, "")
	for _, name := range clicks.ExtraColumns() {
		click.Properties[name] = &huma.Schema{Type: huma.TypeString}
	}
}
