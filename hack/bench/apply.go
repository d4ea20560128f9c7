package main

import (
	"context"
	"fmt"
)

const (
	firstApplyCharts = 12
	unchangedCharts  = 5
)

// timeFirstApply installs charts one at a time.
func (b *bench) timeFirstApply(ctx context.Context) error {
	charts, err := b.chooseInstallable(ctx, firstApplyCharts)
	if err != nil {
		return err
	}
	charts, err = b.filterCharts(charts)
	if err != nil {
		return err
	}
	var all []comparison
	for _, c := range charts {
		compared, err := b.compare(c.name, b.runs, func(t tool) (sample, error) {
			return b.withRelease(ctx, t, c, func(string) error { return nil })
		})
		if err != nil {
			return err
		}
		all = append(all, compared)
	}
	b.report.addComparisons("Apply one chart for the first time", 2.5, all)
	return nil
}

// timeUnchangedApply applies an installed chart again, after something that is not part of the release has changed:
// the APIs that the cluster serves, or topoform itself. argo-cd is added to the chosen charts as a large one.
func (b *bench) timeUnchangedApply(ctx context.Context) error {
	previous, err := b.findPreviousBuild(ctx)
	if err != nil {
		return err
	}
	charts, err := b.chooseInstallable(ctx, unchangedCharts)
	if err != nil {
		return err
	}
	charts, err = b.filterCharts(append(charts, b.wellKnownCharts()[1]))
	if err != nil {
		return err
	}

	var afterCRD, firstAfterUpgrade, laterAfterUpgrade []comparison
	for _, c := range charts {
		compared, err := b.compare(c.name, 1, func(t tool) (sample, error) { return b.timeAfterNewCRD(ctx, t, c) })
		if err != nil {
			return err
		}
		afterCRD = append(afterCRD, compared)

		// Helm does the same work on every upgrade, so its samples serve for all three comparisons.
		first, later := compared, compared
		first.samples[topoform], later.samples[topoform], err = b.timeAfterUpgrade(ctx, previous, c)
		if err != nil {
			return err
		}
		firstAfterUpgrade = append(firstAfterUpgrade, first)
		laterAfterUpgrade = append(laterAfterUpgrade, later)
	}
	r := &b.report
	r.addComparisons("Apply one unchanged chart after a new CRD", 20, afterCRD)
	r.addComparisons("Apply one unchanged chart after upgrading topoform, first run", 20, firstAfterUpgrade)
	r.addComparisons("Apply one unchanged chart after upgrading topoform, later runs", 20, laterAfterUpgrade)
	r.addTable(summaryTable("Applying one unchanged chart",
		[]string{"After a new CRD", "First run after an upgrade", "Later runs"}, afterCRD, firstAfterUpgrade, laterAfterUpgrade))
	return nil
}

// timeAfterNewCRD installs the chart once, and adds another CRD before each timed run.
func (b *bench) timeAfterNewCRD(ctx context.Context, t tool, c chart) (sample, error) {
	var result sample
	_, err := b.withRelease(ctx, t, c, func(namespace string) (err error) {
		result, err = b.repeat(func() (sample, error) {
			if err := b.addUnrelatedCRD(ctx); err != nil {
				return sample{}, err
			}
			return b.timeWithRequests(ctx, t.upgrade(c, namespace))
		})
		return err
	})
	return result, err
}

// timeAfterUpgrade installs the chart with the previous build, and then applies it twice with the current one.
func (b *bench) timeAfterUpgrade(ctx context.Context, previous tool, c chart) (first, later sample, err error) {
	medians, err := b.repeatSteps(func() (steps []sample, err error) {
		_, err = b.withRelease(ctx, previous, c, func(namespace string) (err error) {
			apply := b.tools[topoform].upgrade(c, namespace)
			steps, err = b.timeInOrder(ctx, [][]string{apply, apply})
			return err
		})
		return steps, err
	})
	if err != nil {
		return sample{}, sample{}, fmt.Errorf("after an upgrade: %w", err)
	}
	return medians[0], medians[1], nil
}

// timeInOrder runs each command line once.
func (b *bench) timeInOrder(ctx context.Context, commandLines [][]string) ([]sample, error) {
	var samples []sample
	for _, commandLine := range commandLines {
		s, err := b.timeWithRequests(ctx, commandLine)
		if err != nil {
			return nil, err
		}
		samples = append(samples, s)
	}
	return samples, nil
}
