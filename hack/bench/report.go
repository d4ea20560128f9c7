package main

import (
	"cmp"
	"fmt"
	"html"
	"math"
	"os"
	"slices"
	"strings"
)

const (
	page  = "docs/performance.md"
	chart = "docs/performance.svg"
	// marker ends the page's method. All that follows it is generated.
	marker = "<!-- make bench writes the rest of this page -->\n"
)

type report struct {
	setting string
	targets []target
	tables  []table
	// compared holds every comparison, for the target on memory.
	compared []comparison
}

// target is a ratio that should be at least its goal or, if it is a cost, at most.
type target struct {
	work           string
	measured, goal float64
	cost           bool
}

func (t target) met() bool {
	return t.cost && t.measured <= t.goal || !t.cost && t.measured >= t.goal
}

type table struct {
	title  string
	header []string
	rows   [][]string
}

// addComparisons adds a table, and a target for its geometric mean.
func (r *report) addComparisons(work string, goal float64, comparisons []comparison) {
	r.tables = append(r.tables, comparisonTable(work, comparisons))
	r.targets = append(r.targets, target{work: work, measured: meanSpeedup(comparisons), goal: goal})
	r.compared = append(r.compared, comparisons...)
}

func (r *report) markdown() string {
	targets := slices.Clone(r.targets)
	if len(r.compared) > 0 {
		worst := slices.MaxFunc(r.compared, func(a, b comparison) int { return cmp.Compare(a.memoryShare(), b.memoryShare()) })
		targets = append(targets, target{"peak memory against Helm's, worst case (" + worst.name + ")", worst.memoryShare(), 1, true})
	}
	summary := table{title: "Targets", header: []string{"work", "measured", "target", "met"}}
	for _, t := range targets {
		bound, met := "at least", "**no**"
		if t.cost {
			bound = "at most"
		}
		if t.met() {
			met = "yes"
		}
		summary.rows = append(summary.rows, []string{t.work, times(t.measured), fmt.Sprintf("%s %gx", bound, t.goal), met})
	}

	var text strings.Builder
	fmt.Fprintf(&text, "Measured on %s.\n", r.setting)
	for _, t := range append([]table{summary}, r.tables...) {
		fmt.Fprintf(&text, "\n### %s\n\n", t.title)
		for _, cells := range append([][]string{t.header, slices.Repeat([]string{"---"}, len(t.header))}, t.rows...) {
			fmt.Fprintf(&text, "| %s |\n", strings.Join(cells, " | "))
		}
	}
	return text.String()
}

func (r *report) publish() error {
	old, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	method, _, _ := strings.Cut(string(old), marker)
	figures := "\n![Speed-up over the faster Helm](performance.svg)\n\n" + r.markdown()
	if err := os.WriteFile(page, []byte(method+marker+figures), 0o644); err != nil {
		return err
	}
	return os.WriteFile(chart, []byte(r.svg()), 0o644)
}

// svg draws a bar for each speed-up, on a logarithmic scale from Helm's 1x, with a tick at its target.
func (r *report) svg() string {
	const left, span, top, pitch = 300, 400, 44, 30
	speedups := slices.DeleteFunc(slices.Clone(r.targets), func(t target) bool { return t.cost })
	widest := 2.0
	for _, t := range speedups {
		widest = max(widest, t.measured, t.goal)
	}
	width := func(ratio float64) float64 { return max(1, span*math.Log(ratio)/math.Log(widest)) }

	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="780" height="%d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="white"/>
<text x="12" y="24" font-weight="bold">Times faster than the faster of Helm 3 and Helm 4 (log scale from 1x; a tick marks the target)</text>
`, top+pitch*len(speedups)+8)
	for i, t := range speedups {
		y, color := top+pitch*i, "#c8553d"
		if t.met() {
			color = "#2a7f9e"
		}
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`, left-8, y+15, html.EscapeString(t.work))
		fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%.0f" height="20" fill="%s"/>`, left, y, width(t.measured), color)
		fmt.Fprintf(&svg, `<rect x="%.0f" y="%d" width="2" height="26"/>`, left+width(t.goal), y-3)
		fmt.Fprintf(&svg, `<text x="%.0f" y="%d">%.1fx</text>`+"\n", left+width(max(t.measured, t.goal))+8, y+15, t.measured)
	}
	return svg.String() + "</svg>\n"
}
