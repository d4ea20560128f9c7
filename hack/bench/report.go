package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
)

const (
	page    = "docs/performance.md"
	picture = "docs/performance.svg"
	// marker separates the hand-written part of the page from the generated part after it.
	marker = "<!-- make bench writes the rest of this page -->\n"
)

// report collects the results of a run.
type report struct {
	machine  string
	versions []string
	runs     int

	targets []target
	tables  []table
	// againstHelm holds every comparison with Helm, for the target on memory.
	againstHelm []comparison
	// againstHelmfile and estateNotes come from several rows, and make up one table.
	againstHelmfile []comparison
	estateNotes     []string
}

// target is a measured ratio with its goal. A speed-up should reach the goal, and a cost should not exceed it.
type target struct {
	work           string
	measured, goal float64
	isCost         bool
}

func (t target) met() bool {
	if t.isCost {
		return t.measured <= t.goal
	}
	return t.measured >= t.goal
}

func (r *report) addTable(t table) {
	r.tables = append(r.tables, t)
}

func (r *report) addSpeedup(work string, measured, goal float64) {
	r.targets = append(r.targets, target{work: work, measured: measured, goal: goal})
}

func (r *report) addCost(work string, measured, goal float64) {
	r.targets = append(r.targets, target{work: work, measured: measured, goal: goal, isCost: true})
}

// addDetails adds comparisons with Helm that have no target.
func (r *report) addDetails(work string, comparisons []comparison) {
	r.addTable(detailTable(work, helmPeers, comparisons))
	r.againstHelm = append(r.againstHelm, comparisons...)
}

// addComparisons adds comparisons with Helm, and a target for their mean.
func (r *report) addComparisons(work string, goal float64, comparisons []comparison) {
	r.addDetails(work, comparisons)
	r.addSpeedup(work, meanSpeedup(comparisons), goal)
}

func (r *report) addAgainstHelmfile(c comparison, goal float64) {
	r.againstHelmfile = append(r.againstHelmfile, c)
	r.addTable(detailTable(c.name, helmfilePeers, []comparison{c}))
	r.addSpeedup(c.name+", against helmfile", c.speedup(), goal)
}

func (r *report) addEstateNote(note string) {
	if !slices.Contains(r.estateNotes, note) {
		r.estateNotes = append(r.estateNotes, note)
	}
}

func (r *report) addVersion(version string) {
	if !slices.Contains(r.versions, version) {
		r.versions = append(r.versions, version)
	}
}

// markdown returns the targets and the comparisons with helmfile, followed by the given tables.
func (r *report) markdown(tables []table) string {
	leading := []table{r.targetsTable()}
	if len(r.againstHelmfile) > 0 {
		estate := comparisonTable("A whole release file, against helmfile", helmfilePeers, r.againstHelmfile)
		estate.notes = r.estateNotes
		leading = append(leading, estate)
	}
	var text strings.Builder
	fmt.Fprintf(&text, "Measured on %s, with %s. Times are medians of %d runs.\n", r.machine, strings.Join(r.versions, ", "), r.runs)
	for _, t := range slices.Concat(leading, tables) {
		text.WriteString(t.markdown())
	}
	return text.String()
}

func (r *report) targetsTable() table {
	targets := slices.Clone(r.targets)
	if len(r.againstHelm) > 0 {
		worst := slices.MaxFunc(r.againstHelm, func(a, b comparison) int { return cmp.Compare(a.memoryRatio(), b.memoryRatio()) })
		work := "Peak memory against Helm's, worst case (" + worst.name + ")"
		targets = append(targets, target{work: work, measured: worst.memoryRatio(), goal: 1, isCost: true})
	}
	summary := table{title: "Targets", header: []string{"Work", "Measured", "Target", "Met"}}
	for _, t := range targets {
		bound, met := "at least", "**no**"
		if t.isCost {
			bound = "at most"
		}
		if t.met() {
			met = "yes"
		}
		summary.addRow(t.work, times(t.measured), fmt.Sprintf("%s %gx", bound, t.goal), met)
	}
	return summary
}

// publish replaces the generated part of the page, and the picture.
func (r *report) publish() error {
	old, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	handWritten, _, _ := strings.Cut(string(old), marker)
	tables := slices.DeleteFunc(slices.Clone(r.tables), func(t table) bool { return t.isDetail })
	figures := "\n![Speed-up over Helm and helmfile](performance.svg)\n\n" + r.markdown(tables)
	if err := os.WriteFile(page, []byte(handWritten+marker+figures), 0o644); err != nil {
		return err
	}
	return os.WriteFile(picture, []byte(r.svg()), 0o644)
}
