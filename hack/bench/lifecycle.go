package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render"
)

// These are the steps in the lifecycle of a release.
const (
	stepInstall = iota
	stepUnchanged
	stepDiff
	stepEdit
	stepDelete
	stepCount
)

func stepNames() []string {
	return []string{"First apply", "Unchanged apply", "Unchanged diff", "One object changed", "Delete"}
}

// timeLifecycle takes the well-known charts from their first apply to their deletion.
func (b *bench) timeLifecycle(ctx context.Context) error {
	charts, err := b.filterCharts(b.wellKnownCharts())
	if err != nil {
		return err
	}
	byStep := make([][]comparison, stepCount)
	for _, c := range charts {
		steps, err := b.compareSteps(c.name, b.runs, func(t tool) ([]sample, error) { return b.runLifecycle(ctx, t, c) })
		if err != nil {
			return err
		}
		for step, compared := range steps {
			byStep[step] = append(byStep[step], compared)
		}
	}
	r := &b.report
	r.addDetails("Apply a well-known chart for the first time", byStep[stepInstall])
	r.addDetails("Apply a well-known chart that is unchanged", byStep[stepUnchanged])
	r.addComparisons("Diff one unchanged chart", 10, byStep[stepDiff])
	r.addComparisons("Apply one chart in which one object changed", 8, byStep[stepEdit])
	r.addComparisons("Delete one release", 2, byStep[stepDelete])
	r.addTable(summaryTable("The lifecycle of well-known charts", stepNames(), byStep...))
	return nil
}

// runLifecycle returns a sample for each step, taken in a new namespace.
func (b *bench) runLifecycle(ctx context.Context, t tool, c chart, flags ...string) ([]sample, error) {
	namespace, err := b.createNamespace(ctx)
	if err != nil {
		return nil, err
	}
	samples := make([]sample, stepCount)
	for step, commandLine := range [stepCount][]string{
		stepInstall:   t.install(c, namespace, flags...),
		stepUnchanged: t.upgrade(c, namespace, flags...),
		stepDiff:      t.args(c.applyArgs("diff", namespace, flags...)...),
		stepEdit:      t.upgrade(c, namespace, slices.Concat(flags, []string{"--set", c.editKey + "=second"})...),
		stepDelete:    t.uninstall("app", namespace),
	} {
		if step == stepDiff && t.isHelm { // Helm has no diff, so its upgrade stands in.
			samples[step] = samples[stepUnchanged]
			continue
		}
		samples[step], err = b.timeWithRequests(ctx, commandLine)
		if err != nil {
			return nil, err
		}
		if step == stepInstall && c.hasCRDs {
			time.Sleep(afterChartCRDs)
		}
	}
	if samples[stepEdit].writes == 0 {
		return nil, fmt.Errorf("setting %s changed nothing in %s", c.editKey, c.name)
	}
	return samples, b.removeCRDs(ctx)
}

// timeScale takes topoform alone through the lifecycle of fleet, with 500 objects and with 5,000.
func (b *bench) timeScale(ctx context.Context) error {
	const smallFleet, largeFleet = "apps=100", "apps=1000"
	// The bare patches of the small fleet take turns with its lifecycle, because their ratio is a target.
	small, err := b.repeatSteps(func() ([]sample, error) {
		steps, err := b.runLifecycle(ctx, b.tools[topoform], fleet, "--set", smallFleet)
		if err != nil {
			return nil, err
		}
		bare, err := b.timeBarePatches(ctx, smallFleet)
		return append(steps, bare), err
	})
	if err != nil {
		return err
	}
	smallBare := small[stepCount]
	large, err := b.repeatSteps(func() ([]sample, error) { return b.runLifecycle(ctx, b.tools[topoform], fleet, "--set", largeFleet) })
	if err != nil {
		return err
	}
	// These come last, because nothing deletes their objects.
	largeBare, err := b.repeat(func() (sample, error) { return b.timeBarePatches(ctx, largeFleet) })
	if err != nil {
		return err
	}

	t := growthTable("Fleet with 500 and with 5,000 objects")
	t.addRow("Bare patches", duration(smallBare.wall)+", "+duration(largeBare.wall), "", "")
	var timeGrowth, memoryGrowth float64
	for step, name := range stepNames() {
		t.addGrowth(name, small[step], large[step])
		timeGrowth = max(timeGrowth, float64(large[step].wall)/float64(small[step].wall))
		memoryGrowth = max(memoryGrowth, float64(large[step].memory)/float64(small[step].memory))
	}
	r := &b.report
	r.addTable(t)
	r.addCost("Time of a first apply of fleet against bare patches", float64(small[stepInstall].wall)/float64(smallBare.wall), 1.3)
	r.addCost("Time for ten times the objects, worst step", timeGrowth, 11)
	r.addCost("Peak memory for ten times the objects, worst step", memoryGrowth, 11)
	return nil
}

// timeBarePatches measures the floor of a first apply: it sends fleet's objects, already rendered, from this process.
func (b *bench) timeBarePatches(ctx context.Context, set ...string) (sample, error) {
	namespace, err := b.createNamespace(ctx)
	if err != nil {
		return sample{}, err
	}
	prepared, err := release.Prepare(ctx, release.Spec{Name: "app", Chart: fleet.path, Set: set})
	if err != nil {
		return sample{}, err
	}
	out, err := prepared.Render(ctx, render.Environment{})
	if err != nil {
		return sample{}, err
	}
	objects, err := out.Objects()
	if err != nil {
		return sample{}, err
	}

	return timeInProcess(func() error {
		var patches errgroup.Group
		patches.SetLimit(32)
		for _, object := range objects {
			patches.Go(func() error {
				resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
				_, err := b.cluster.Client.Dynamic.Resource(resource).Namespace(namespace).
					Apply(ctx, object.GetName(), &object.Unstructured, metav1.ApplyOptions{FieldManager: "bare"})
				return err
			})
		}
		return patches.Wait()
	})
}
