package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

type table struct {
	title  string
	header []string
	rows   [][]string
	// notes are sentences that follow the table.
	notes []string
	// isDetail means that the table is printed at the end of a run, but left out of the docs.
	isDetail bool
}

func (t *table) addRow(cells ...string) {
	t.rows = append(t.rows, cells)
}

func (t *table) markdown() string {
	var text strings.Builder
	fmt.Fprintf(&text, "\n### %s\n\n", t.title)
	rule := slices.Repeat([]string{"---"}, len(t.header))
	for _, cells := range append([][]string{t.header, rule}, t.rows...) {
		fmt.Fprintf(&text, "| %s |\n", strings.Join(cells, " | "))
	}
	for _, note := range t.notes {
		fmt.Fprintf(&text, "\n%s\n", note)
	}
	return text.String()
}

// peers names the columns of the two programs that topoform is compared with.
type peers [2]string

var (
	helmPeers     = peers{"Helm 3", "Helm 4"}
	helmfilePeers = peers{"helmfile on Helm 3", "helmfile on Helm 4"}
)

// comparisonTable has the times of each tool.
func comparisonTable(title string, peers peers, comparisons []comparison) table {
	t := table{title: title, header: []string{"", "topoform", peers[0], peers[1], "Speed-up"}}
	for _, c := range comparisons {
		t.addRow(c.name, duration(c.samples[topoform].wall), duration(c.samples[helm3].wall), duration(c.samples[helm4].wall), times(c.speedup()))
	}
	return t
}

// detailTable adds to a comparisonTable what helps to explain a time. Each added cell lists all three tools.
func detailTable(title string, peers peers, comparisons []comparison) table {
	t := comparisonTable(title, peers, comparisons)
	t.isDetail = true
	t.header = append(t.header, "Processor time", "Peak memory", "Requests (writes)")
	for i, c := range comparisons {
		var cpu, memory, requests []string
		for _, s := range c.samples {
			cpu = append(cpu, duration(s.cpu))
			memory = append(memory, mebibytes(s.memory))
			requests = append(requests, fmt.Sprintf("%d (%d)", s.requests, s.writes))
		}
		t.rows[i] = append(t.rows[i], strings.Join(cpu, ", "), strings.Join(memory, ", "), strings.Join(requests, ", "))
	}
	return t
}

// summaryTable has a row for each chart and a column for each job.
func summaryTable(title string, jobs []string, byJob ...[]comparison) table {
	t := table{
		title:  title,
		header: append([]string{"Chart"}, jobs...),
		notes:  []string{"Each cell has topoform's time, and its speed-up over the faster Helm."},
	}
	for i, first := range byJob[0] {
		cells := []string{first.name}
		for _, job := range byJob {
			cells = append(cells, fmt.Sprintf("%s, %.1fx", duration(job[i].samples[topoform].wall), job[i].speedup()))
		}
		t.addRow(cells...)
	}
	return t
}

// growthTable shows topoform alone. Each cell has the figure for a small input and then for a large one.
func growthTable(title string) table {
	return table{title: title, header: []string{"", "Time", "Peak memory", "Requests"}}
}

func (t *table) addGrowth(name string, small, large sample) {
	t.addRow(name,
		duration(small.wall)+", "+duration(large.wall),
		mebibytes(small.memory)+", "+mebibytes(large.memory),
		fmt.Sprintf("%d, %d", small.requests, large.requests))
}

func times(ratio float64) string { return fmt.Sprintf("%.2fx", ratio) }

func mebibytes(bytes int64) string { return fmt.Sprintf("%d MiB", bytes>>20) }

func duration(d time.Duration) string {
	switch {
	case d >= time.Second:
		return fmt.Sprintf("%.2f s", d.Seconds())
	case d >= 10*time.Millisecond:
		return fmt.Sprintf("%.0f ms", d.Seconds()*1000)
	default:
		return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
	}
}
