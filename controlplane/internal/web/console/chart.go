package console

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/stats"
)

// A plot is an SVG line through a series. Its view box is one unit wide for each value and 100 units high. The page
// stretches the box, and writes the labels beside it as HTML text.
type plot struct {
	Width      int
	Line, Area string
}

// newPlot returns a plot with room for width values, in which the value top lies on the upper edge.
func newPlot(values []int64, width int, top int64) plot {
	var line strings.Builder
	for i, value := range values {
		fmt.Fprintf(&line, "%d.5,%.1f ", i, plotY(value, top))
	}
	return plot{
		Width: width,
		Line:  line.String(),
		Area:  fmt.Sprintf("0.5,100 %s%d.5,100", &line, max(len(values)-1, 0)),
	}
}

// plotY returns a value's distance from the upper edge of a plot.
func plotY(value, top int64) float64 { return 100 - 100*float64(value)/float64(top) }

func sparkline(values []int64) plot {
	if len(values) == 0 {
		values = make([]int64, trendDays)
	}
	return newPlot(values, len(values), max(1, slices.Max(values)))
}

// A chart plots a series of clicks together with the series of the previous period.
type chart struct {
	Now, Before plot
	// Ticks are the values on the y axis, from the top down. Labels are the texts on the x axis.
	Ticks  []int64
	Labels []string
	Points []point
}

type point struct {
	rollup.Count
	When string
	Y    string
	// Before is the matching point of the previous period, or nil without a comparison.
	Before *point
}

const (
	// tickCount is the number of steps on the y axis.
	tickCount = 4
	// defaultLabels is the number of labels on the x axis of a series that is too long to label every point.
	defaultLabels = 5
)

func (r *request) chart(now, before stats.Report) chart {
	clicks := func(report stats.Report) (all []int64) {
		for _, p := range report.Series[:min(len(report.Series), len(now.Series))] {
			all = append(all, p.Clicks)
		}
		return all
	}
	current := clicks(now)
	previous := clicks(before)
	n := len(now.Series)
	highest := slices.Max(slices.Concat(current, previous, []int64{1}))
	step := roundUp((highest + tickCount - 1) / tickCount)
	top := tickCount * step
	c := chart{Now: newPlot(current, n, top), Before: newPlot(previous, n, top)}
	for i := range int64(tickCount + 1) {
		c.Ticks = append(c.Ticks, (tickCount-i)*step)
	}
	for i, p := range now.Series {
		shown := point{
			Count: p.Count,
			When:  r.format(p.Time, "point."+string(now.Interval)),
			Y:     fmt.Sprintf("%.1f%%", plotY(p.Clicks, top)),
		}
		if i < len(previous) {
			shown.Before = &point{
				Count: before.Series[i].Count,
				When:  r.format(before.Series[i].Time, "point."+string(now.Interval)),
			}
		}
		c.Points = append(c.Points, shown)
	}
	// The x axis is divided into equal parts, and each label names the time in the middle of its part.
	parts := labelCount(n)
	for i := range parts {
		middle := now.Series[(2*i+1)*n/(2*parts)]
		c.Labels = append(c.Labels, r.format(middle.Time, "axis."+string(now.Interval)))
	}
	return c
}

// labelCount returns the number of labels on the x axis of a series of n points.
func labelCount(n int) int {
	if n <= 7 {
		return n
	}
	return defaultLabels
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
