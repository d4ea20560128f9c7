package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render"
)

// The steps in the life of a release.
const (
	first = iota
	unchanged
	unchangedDiff
	oneChanged
	deleted
	steps
)

// settle is the time that the apiserver gets to publish the schemas of new CRDs.
const settle = time.Second

func (b *bench) apply(ctx context.Context) error {
	var (
		compared [steps][]comparison
		bare     []sample
	)
	for _, w := range b.workloads() {
		if !strings.Contains(w.name, b.only) {
			continue
		}
		var taken [steps]trials
		for range b.runs {
			for i, t := range b.tools {
				samples, err := b.life(ctx, t, w)
				if err != nil {
					return err
				}
				for step, s := range samples {
					taken[step][i] = append(taken[step][i], s)
				}
			}
			if w == fleet {
				s, err := b.barePatches(ctx)
				if err != nil {
					return err
				}
				bare = append(bare, s)
			}
		}
		for step := range steps {
			compared[step] = append(compared[step], taken[step].compare(w.name))
		}
	}
	if len(compared[first]) == 0 {
		return fmt.Errorf("no chart's name holds %q", b.only)
	}

	r := &b.report
	r.addComparisons("first apply", 2, compared[first])
	if len(bare) > 0 {
		floor := median(bare).wall
		r.targets = append(r.targets, target{
			"first apply of fleet against bare patches (" + duration(floor) + ")",
			float64(compared[first][0].samples[ours].wall) / float64(floor), 1.3, true,
		})
	}
	r.addComparisons("apply, nothing changed", 10, compared[unchanged])
	r.addComparisons("diff, nothing changed", 10, compared[unchangedDiff])
	r.addComparisons("apply, one object changed", 8, compared[oneChanged])
	r.addComparisons("delete", 2, compared[deleted])
	return nil
}

// life takes one tool through the steps, in a new namespace.
func (b *bench) life(ctx context.Context, t tool, w workload, flags ...string) (samples [steps]sample, err error) {
	namespace, err := b.namespace(ctx)
	if err != nil {
		return samples, err
	}
	again := t.verb("apply", "upgrade")
	for step, args := range [steps][]string{
		first:         w.args(t.verb("apply", "install"), namespace, flags...),
		unchanged:     w.args(again, namespace, flags...),
		unchangedDiff: w.args("diff", namespace, flags...),
		oneChanged:    w.args(again, namespace, append(flags, "--set", w.edit+"=second")...),
		deleted:       {t.verb("delete", "uninstall"), "app", "-n", namespace, "--no-hooks", "--wait=false"},
	} {
		if step == unchangedDiff && t.isHelm { // Helm has no diff.
			samples[step] = samples[unchanged]
			continue
		}
		if samples[step], err = b.count(ctx, t, args...); err != nil {
			return samples, err
		}
		if step == first && w.crds {
			time.Sleep(settle)
		}
	}
	if samples[oneChanged].writes == 0 {
		return samples, fmt.Errorf("setting %s changed nothing in %s", w.edit, w.name)
	}
	return samples, b.removeCRDs(ctx)
}

// barePatches is the floor of a first apply: fleet's objects, already rendered, sent from this process.
func (b *bench) barePatches(ctx context.Context, set ...string) (sample, error) {
	namespace, err := b.namespace(ctx)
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

	return inProcess(func() error {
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

func inProcess(work func() error) (sample, error) {
	start := time.Now()
	err := work()
	return sample{wall: time.Since(start)}, err
}

// scale takes topoform alone from 500 objects to 5,000.
func (b *bench) scale(ctx context.Context) error {
	var taken [2][steps][]sample
	var bare [2][]sample
	sizes := []string{"apps=100", "apps=1000"}
	for range b.runs {
		for size, apps := range sizes {
			samples, err := b.life(ctx, b.tools[ours], fleet, "--set", apps)
			if err != nil {
				return err
			}
			for step, s := range samples {
				taken[size][step] = append(taken[size][step], s)
			}
		}
	}
	// These come last, as their objects stay.
	for range b.runs {
		for size, apps := range sizes {
			s, err := b.barePatches(ctx, apps)
			if err != nil {
				return err
			}
			bare[size] = append(bare[size], s)
		}
	}
	t := soloTable("ten times the objects")
	for size, name := range []string{"500", "5,000"} {
		t.rows = append(t.rows, []string{"bare patches: " + name, duration(median(bare[size]).wall), "", "", ""})
	}
	var slower, larger float64
	for step, name := range [steps]string{"first apply", "apply, nothing changed", "diff, nothing changed", "apply, one object changed", "delete"} {
		small, large := median(taken[0][step]), median(taken[1][step])
		t.addSolo(name+": 500", small)
		t.addSolo(name+": 5,000", large)
		slower = max(slower, float64(large.wall)/float64(small.wall))
		larger = max(larger, float64(large.memory)/float64(small.memory))
	}
	b.report.tables = append(b.report.tables, t)
	b.report.targets = append(b.report.targets,
		target{"time for ten times the objects, worst step", slower, 11, true},
		target{"memory for ten times the objects, worst step", larger, 11, true})
	return nil
}
