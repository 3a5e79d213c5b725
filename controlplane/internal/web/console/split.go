package console

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/width"

	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// split reads the rows of a split. The numbers are weights, unless any of them has a percent sign. Rows without a
// percentage share the remainder equally.
func (r *formReader) split() (split []link.Variant) {
	rows := r.Values["split"]
	inPercent := slices.ContainsFunc(rows, func(row string) bool { return strings.HasSuffix(r.weightText(row), "%") })
	for _, row := range rows {
		variant := link.Variant{URL: r.Get(row + ".url"), Weight: 1}
		if !inPercent && r.weightText(row) != "" {
			variant.Weight = r.number(row + ".weight")
		}
		split = append(split, variant)
	}
	if inPercent {
		for i, weight := range r.percentages(rows) {
			split[i].Weight = weight
		}
	}
	return split
}

func (r *formReader) weightText(row string) string { return width.Fold.String(r.text(row + ".weight")) }

// percentages returns the rows' weights: in percent if all are whole percentages, and otherwise in hundredths of a
// percent.
func (r *formReader) percentages(rows []string) []int {
	const whole, tolerance = 10_000, 100
	weights := make([]int, len(rows))
	var empty []int
	left := whole
	for i, row := range rows {
		text := strings.TrimSpace(strings.TrimSuffix(r.weightText(row), "%"))
		if text == "" {
			empty = append(empty, i)
			continue
		}
		percent, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
		isPercentage := err == nil && percent >= 0 && percent <= 100
		if !isPercentage {
			r.fail(problem.Invalid(row+".weight", "number_invalid", "%.40q is not a percentage", r.Get(row+".weight")))
			return nil
		}
		weights[i] = int(math.Round(100 * percent))
		left -= weights[i]
	}
	if left < -tolerance || left > tolerance && len(empty) == 0 {
		sum := float64(whole-left) / 100
		r.fail(problem.Invalid("split", "split_invalid", "the percentages add up to %v, and not to 100", sum))
	}
	for _, i := range empty {
		weights[i] = max(0, left) / len(empty)
	}
	if !slices.ContainsFunc(weights, func(weight int) bool { return weight%100 != 0 }) {
		for i := range weights {
			weights[i] /= 100
		}
	}
	return weights
}

// SplitShare returns the percentage of visitors that a row of the split gets, or "" if the weights are invalid.
func (f *form) SplitShare(index int) string {
	r := f.frame.req.reader(f.shown())
	split := r.split()
	if r.err != nil {
		return ""
	}
	return formatPercent(split[index].Weight, totalWeight(split))
}

func totalWeight(split []link.Variant) (total int) {
	for _, variant := range split {
		total += variant.Weight
	}
	return total
}

// A destination is a URL for the visitors who meet no rule. Share is empty unless the link has a split.
type destination struct{ URL, Share string }

// destinationsOf returns the destinations that a link's visitors can get, the most likely first.
func destinationsOf(l links.Link) (all []destination) {
	if len(l.Split) == 0 {
		return []destination{{URL: l.URL}}
	}
	split := slices.Clone(l.Split)
	slices.SortStableFunc(split, func(a, b link.Variant) int { return cmp.Compare(b.Weight, a.Weight) })
	for _, variant := range split {
		if variant.Weight > 0 {
			all = append(all, destination{URL: variant.URL, Share: formatPercent(variant.Weight, totalWeight(split))})
		}
	}
	return all
}

// mainHost returns the host that most of a link's visitors go to.
func mainHost(l links.Link) string { return link.Readable(link.HostOf(destinationsOf(l)[0].URL)) }
