package main

import (
	"bytes"
	_ "embed"
	"html/template"
	"os"
)

//go:embed chart.svg
var chartSource string

// A comparison is a group of designs that were measured side by side.
type comparison struct {
	title   string
	designs []*design
}

// The chart's dimensions, in pixels.
const (
	barsLeft  = 100
	barsWidth = 560
	rowHeight = 24
)

// colours maps a process's name to the colour of its bar. Processes without an entry are drawn in behindTheEdge.
var colours = map[string]string{"nginx": "#1f7a4d", "agent": "#2f6fde", "gin": "#7a5cc7", "Redis": "#d1495b"}

const behindTheEdge = "#c3c9d4"

// drawChart writes each design's CPU per request as a stacked bar. Each comparison has its own scale.
func drawChart(path string, comparisons []comparison) error {
	type part struct {
		X, Width float64
		Colour   string
	}
	type row struct {
		Y          int
		Name       string
		Parts      []part
		End, Total float64
	}
	var rows []row
	add := func(r row) {
		r.Y = (len(rows) + 3) * rowHeight
		rows = append(rows, r)
	}
	for _, t := range comparisons {
		add(row{Name: t.title})
		var longest float64
		for _, d := range t.designs {
			longest = max(longest, mean(d.cpu()))
		}
		for _, d := range t.designs {
			r := row{Name: d.name, End: barsLeft, Total: mean(d.cpu())}
			for _, p := range d.processes {
				colour, named := colours[p.name]
				if !named {
					colour = behindTheEdge
				}
				width := mean(p.cpu) / longest * barsWidth
				r.Parts = append(r.Parts, part{r.End, width, colour})
				r.End += width
			}
			add(r)
		}
	}
	var svg bytes.Buffer
	err := template.Must(template.New("").Parse(chartSource)).Execute(&svg, map[string]any{
		"Rows": rows, "Height": (len(rows) + 3) * rowHeight, "Colours": colours, "Behind": behindTheEdge,
	})
	if err != nil {
		return err
	}
	return os.WriteFile(path, svg.Bytes(), 0o600)
}
