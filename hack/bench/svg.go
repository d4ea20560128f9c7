package main

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// svg draws a bar for each speed-up, on a logarithmic scale that starts at 1x, with a tick at its target.
func (r *report) svg() string {
	const left, span, top, pitch = 440, 360, 44, 30
	speedups := slices.DeleteFunc(slices.Clone(r.targets), func(t target) bool { return t.isCost })
	widest := 2.0
	for _, t := range speedups {
		widest = max(widest, t.measured, t.goal)
	}
	width := func(ratio float64) float64 { return max(1, span*math.Log(ratio)/math.Log(widest)) }

	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="880" height="%d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="white"/>
<text x="12" y="24" font-weight="bold">Speed-up over Helm or helmfile (logarithmic scale from 1x; the tick marks the target)</text>
`, top+pitch*len(speedups)+8)
	for i, t := range speedups {
		y, color := top+pitch*i, "#c8553d"
		if t.met() {
			color = "#2a7f9e"
		}
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`, left-8, y+15, html.EscapeString(strings.ReplaceAll(t.work, "`", "")))
		fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%.0f" height="20" fill="%s"/>`, left, y, width(t.measured), color)
		fmt.Fprintf(&svg, `<rect x="%.0f" y="%d" width="2" height="26"/>`, left+width(t.goal), y-3)
		fmt.Fprintf(&svg, `<text x="%.0f" y="%d">%.1fx</text>`+"\n", left+width(max(t.measured, t.goal))+8, y+15, t.measured)
	}
	return svg.String() + "</svg>\n"
}
