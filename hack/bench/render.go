package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
)

// worstShown is how many of the worst render ratios are measured again and shown.
const worstShown = 5

// timeRender renders fleet and each chart of the corpus with its default values.
func (b *bench) timeRender(ctx context.Context) error {
	corpus := b.corpusCharts()
	charts, err := b.filterCharts(append([]chart{fleet}, corpus...))
	if err != nil {
		return err
	}
	if _, err := b.compareRender(ctx, fleet, 1); err != nil { // This brings the programs into the page cache.
		return err
	}

	var all, heldOut []comparison
	byName := map[string]chart{}
	for _, c := range charts {
		isHeldOut := !b.isForTuning(c, corpus)
		if b.tuning && isHeldOut {
			continue
		}
		_, inHelm3 := b.renderWithHelm(ctx, b.tools[helm3], c)
		_, inHelm4 := b.renderWithHelm(ctx, b.tools[helm4], c)
		if !inHelm3 || !inHelm4 {
			log.Printf("%s is left out, because Helm does not render it with its default values", c.name)
			continue
		}
		compared, err := b.compareRender(ctx, c, b.runs)
		if err != nil {
			return err
		}
		byName[c.name] = c
		all = append(all, compared)
		if isHeldOut {
			heldOut = append(heldOut, compared)
		}
	}
	if len(all) == 0 {
		return errors.New("no chart is left to render")
	}

	// The means use the first measurements, because measuring only the bad ones again would flatter them.
	r := &b.report
	r.addSpeedup(fmt.Sprintf("Render one chart, mean of all %d", len(all)), meanSpeedup(all), 2.5)
	if len(heldOut) > 0 {
		r.addSpeedup(fmt.Sprintf("Render one chart, mean of the %d held out", len(heldOut)), meanSpeedup(heldOut), 2.5)
	}
	worst, err := confirmWorst(all, func(name string) (comparison, error) { return b.compareRender(ctx, byName[name], 5*b.runs) })
	if err != nil {
		return err
	}
	r.addSpeedup("Render one chart, worst case", worst[0].speedup(), 1.5)
	r.addTable(comparisonTable("The charts that render with the smallest speed-up", helmPeers, worst))
	r.againstHelm = append(r.againstHelm, all...)
	return nil
}

func (b *bench) compareRender(ctx context.Context, c chart, runs int) (comparison, error) {
	return b.compare(c.name, runs, func(t tool) (sample, error) {
		return b.time(ctx, t.args(t.verb("render", "template"), "app", c.path, "--kube-version", kubeVersion))
	})
}

// confirmWorst returns the comparisons with the smallest speed-ups, each measured again. Among so many charts the
// worst figure is otherwise just the noisiest, and the time to generate an RSA key is mostly luck.
func confirmWorst(comparisons []comparison, measureAgain func(name string) (comparison, error)) ([]comparison, error) {
	sorted := slices.Clone(comparisons)
	confirmed := map[string]bool{}
	for {
		slices.SortFunc(sorted, bySpeedup)
		worst := sorted[:min(len(sorted), worstShown)]
		i := slices.IndexFunc(worst, func(c comparison) bool { return !confirmed[c.name] })
		if i < 0 {
			return worst, nil
		}
		again, err := measureAgain(worst[i].name)
		if err != nil {
			return nil, err
		}
		worst[i] = again
		confirmed[again.name] = true
	}
}
