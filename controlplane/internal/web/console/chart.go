package console

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/stats"
)

// A plot is a line through numbers, in an SVG box that is one unit wide for each and
// 100 high. The page stretches it, and writes the labels as text beside it.
type plot struct {
	Width      int
	Line, Area string
}

// newPlot has room for width numbers, and top at the box's upper edge.
func newPlot(values []int64, width int, top int64) plot {
	var line strings.Builder
	for i, value := range values {
		fmt.Fprintf(&line, "%d.5,%.1f ", i, plotY(value, top))
	}
	return plot{width, line.String(), fmt.Sprintf("0.5,100 %s%d.5,100", &line, max(len(values)-1, 0))}
}

func plotY(value, top int64) float64 { return 100 - 100*float64(value)/float64(top) }

func sparkline(values []int64) plot {
	if len(values) == 0 {
		values = make([]int64, trendDays)
	}
	return newPlot(values, len(values), max(1, slices.Max(values)))
}

// A chart is a series, and that of the time before.
type chart struct {
	Now, Before plot
	// Ticks goes down the side, and Labels along the bottom.
	Ticks  []int64
	Labels []string
	Points []point
}

type point struct {
	rollup.Count
	When string
	Y    string
	// Before is nil without a comparison.
	Before *point
}

const tickCount, maxLabels = 4, 5

func (r *request) chart(now, before stats.Report) chart {
	clicks := func(report stats.Report) (all []int64) {
		for _, p := range report.Series[:min(len(report.Series), len(now.Series))] {
			all = append(all, p.Clicks)
		}
		return all
	}
	a := clicks(now)
	b := clicks(before)
	n := len(now.Series)
	step := roundUp((slices.Max(slices.Concat(a, b, []int64{1})) + tickCount - 1) / tickCount)
	c := chart{Now: newPlot(a, n, tickCount*step), Before: newPlot(b, n, tickCount*step)}
	for i := range int64(tickCount + 1) {
		c.Ticks = append(c.Ticks, (tickCount-i)*step)
	}
	for i, p := range now.Series {
		shown := point{
			Count: p.Count,
			When:  r.format(p.Time, "point."+string(now.Interval)),
			Y:     fmt.Sprintf("%.1f%%", plotY(p.Clicks, tickCount*step)),
		}
		if i < len(b) {
			shown.Before = &point{
				Count: before.Series[i].Count,
				When:  r.format(before.Series[i].Time, "point."+string(now.Interval)),
			}
		}
		c.Points = append(c.Points, shown)
	}
	for i, parts := 0, labelCount(n); i < parts; i++ { // each is under the middle of its part
		c.Labels = append(c.Labels, r.format(now.Series[(2*i+1)*n/(2*parts)].Time, "axis."+string(now.Interval)))
	}
	return c
}

// labelCount returns how many labels n points get.
func labelCount(n int) int {
	if n <= 7 {
		return n
	}
	return maxLabels
}

// roundUp returns the next number that is easy to read on an axis.
func roundUp(n int64) int64 {
	for power := int64(1); ; power *= 10 {
		for _, tenths := range []int64{10, 15, 20, 25, 30, 40, 50, 60, 80} {
			if round := tenths * power / 10; round >= n {
				return round
			}
		}
	}
}
