package main

import (
	"cmp"
	"math"
)

// comparison is one job, done by each tool. In a comparison with helmfile, the samples of the two Helms are those of
// helmfile running that Helm.
type comparison struct {
	name    string
	samples [3]sample
}

// speedup compares topoform with the faster of its two peers.
func (c comparison) speedup() float64 {
	return float64(min(c.samples[helm3].wall, c.samples[helm4].wall)) / float64(c.samples[topoform].wall)
}

// peerMemory returns the smaller of the two peers' peaks of memory.
func (c comparison) peerMemory() int64 {
	return min(c.samples[helm3].memory, c.samples[helm4].memory)
}

func (c comparison) memoryRatio() float64 {
	return float64(c.samples[topoform].memory) / float64(c.peerMemory())
}

func bySpeedup(a, b comparison) int { return cmp.Compare(a.speedup(), b.speedup()) }

// meanSpeedup returns the geometric mean.
func meanSpeedup(comparisons []comparison) float64 {
	var logs float64
	for _, c := range comparisons {
		logs += math.Log(c.speedup())
	}
	return math.Exp(logs / float64(len(comparisons)))
}
