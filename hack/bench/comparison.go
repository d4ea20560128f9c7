package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"
)

// trials holds each tool's samples of one job.
type trials [3][]sample

func (t trials) compare(name string) comparison {
	return comparison{name, [3]sample{median(t[ours]), median(t[helm3]), median(t[helm4])}}
}

// comparison is one job, done by each tool.
type comparison struct {
	name    string
	samples [3]sample
}

// speedup is against the faster Helm.
func (c comparison) speedup() float64 {
	return float64(min(c.samples[helm3].wall, c.samples[helm4].wall)) / float64(c.samples[ours].wall)
}

// leaner returns the smaller of the two Helms' peaks of memory.
func (c comparison) leaner() int64 {
	return min(c.samples[helm3].memory, c.samples[helm4].memory)
}

func (c comparison) memoryShare() float64 {
	return float64(c.samples[ours].memory) / float64(c.leaner())
}

func bySpeedup(a, b comparison) int { return cmp.Compare(a.speedup(), b.speedup()) }

func meanSpeedup(comparisons []comparison) float64 {
	var logs float64
	for _, c := range comparisons {
		logs += math.Log(c.speedup())
	}
	return math.Exp(logs / float64(len(comparisons)))
}

func comparisonTable(title string, comparisons []comparison) table {
	t := table{title: title, header: []string{"", "topoform", "Helm 3", "Helm 4", "speed-up", "CPU: ours, least Helm", "MiB: ours, least Helm"}}
	online := slices.ContainsFunc(comparisons, func(c comparison) bool { return c.samples[ours].requests > 0 })
	if online {
		t.header = append(t.header, "requests (writes): ours, Helm 3, Helm 4")
	}
	for _, c := range comparisons {
		us, three, four := c.samples[ours], c.samples[helm3], c.samples[helm4]
		cells := []string{
			c.name, duration(us.wall), duration(three.wall), duration(four.wall), times(c.speedup()),
			duration(us.cpu) + ", " + duration(min(three.cpu, four.cpu)),
			fmt.Sprintf("%d, %d", us.memory>>20, c.leaner()>>20),
		}
		if online {
			cells = append(cells, fmt.Sprintf("%s, %s, %s", us.traffic(), three.traffic(), four.traffic()))
		}
		t.rows = append(t.rows, cells)
	}
	return t
}

// soloTable is for what Helm has no match for.
func soloTable(title string) table {
	return table{title: title, header: []string{"", "time", "CPU", "MiB", "requests (writes)"}}
}

func (t *table) addSolo(name string, s sample) {
	t.rows = append(t.rows, []string{name, duration(s.wall), duration(s.cpu), fmt.Sprint(s.memory >> 20), s.traffic()})
}

func (s sample) traffic() string { return fmt.Sprintf("%d (%d)", s.requests, s.writes) }

func times(ratio float64) string { return fmt.Sprintf("%.2fx", ratio) }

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
