// Package golden keeps what each kind of cluster would get from a release in files that can be reviewed
// and committed, and reports when a render no longer matches them. It needs no cluster.
package golden

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/topoform/topoform/internal/feature/matrix"
	"github.com/topoform/topoform/internal/inspect/diff"
	"github.com/topoform/topoform/internal/inspect/effect"
	"github.com/topoform/topoform/release"
)

// Options say what [Run] does.
type Options struct {
	// Update rewrites the golden files, and removes those that it made earlier and that no case has now.
	Update bool
	// Environments and Releases pick by name. The default of each is all.
	Environments, Releases []string
	// Selectors and IncludeNeeds are as in [release.Selection].
	Selectors    []string
	IncludeNeeds bool
	// Namespace is for releases that name none. The default is "default", whatever a kubeconfig says.
	Namespace string
}

// Run renders each release of a release file, in each environment, for each of its golden topologies and Kubernetes
// versions, and compares the result with the golden files. An update writes nothing unless every case renders.
func Run(ctx context.Context, releaseFile string, options Options) (*Report, error) {
	file, err := release.LoadFile(releaseFile)
	if err != nil {
		return nil, err
	}
	return RunFile(ctx, file, options)
}

// RunFile is [Run] for a file that is loaded already.
func RunFile(ctx context.Context, file *release.File, options Options) (*Report, error) {
	r, err := newRun(file, options.Update)
	if err != nil {
		return nil, err
	}
	all, err := inEnvironments(file, nil, options.Namespace)
	if err != nil {
		return nil, err
	}
	expected, err := expectedFiles(file.Golden, all)
	if err != nil {
		return nil, err
	}
	environments := all
	if len(options.Environments) > 0 {
		if environments, err = inEnvironments(file, options.Environments, options.Namespace); err != nil {
			return nil, err
		}
	}
	selection := release.Selection{Names: options.Releases, Selectors: options.Selectors, IncludeNeeds: options.IncludeNeeds}
	if err := r.render(ctx, environments, selection); err != nil {
		return nil, err
	}
	whole := len(r.results) == len(expected)
	if err := r.masks.unused(); err != nil && whole {
		return nil, fmt.Errorf("%s: %w", file.Path(), err)
	}

	slices.SortFunc(r.results, func(a, b result) int { return cmp.Compare(a.path(), b.path()) })
	stale, err := r.stale(expected, whole)
	if err != nil {
		return nil, err
	}
	if options.Update {
		return r.update(stale)
	}
	return r.report(stale), nil
}

func inEnvironments(file *release.File, names []string, namespace string) ([]*release.File, error) {
	environments, err := file.InEach(names...)
	for _, environment := range environments {
		if err := environment.DefaultNamespace(cmp.Or(namespace, corev1.NamespaceDefault)); err != nil {
			return nil, fmt.Errorf("%s: %w", file.Path(), err)
		}
	}
	return environments, err
}

type run struct {
	settings release.Golden
	updating bool
	store    *store
	fixtures fixtures
	masks    *pathMasks

	mutex   sync.Mutex
	results []result
}

// result is how one case compares with its file.
type result struct {
	folder, name string
	missing      bool
	entries      []diff.Entry
	effects      []effect.Effect
	// lacksCRDs is set for a file from before they had crds/, of a chart that has some.
	lacksCRDs bool
	// body is what the file should hold below its header. It is only printed for an update.
	body []byte
}

func (r result) path() string { return r.folder + "/" + r.name + extension }

func newRun(file *release.File, updating bool) (r *run, err error) {
	r = &run{settings: file.Golden, updating: updating}
	if r.store, err = newStore(file.Golden.Dir, file.Path()); err != nil {
		return nil, err
	}
	if r.fixtures, err = readFixtures(file.Golden.Lookup); err != nil {
		return nil, err
	}
	if r.masks, err = newPathMasks(file.Golden.Mask); err != nil {
		return nil, fmt.Errorf("%s: %w", file.Path(), err)
	}
	return r, nil
}

// render takes one environment at a time, so that no more renders are in memory with fifty than with one.
func (r *run) render(ctx context.Context, environments []*release.File, selection release.Selection) error {
	picked, err := selection.From(environments)
	if err != nil {
		return err
	}
	var charts matrix.Charts
	for i, environment := range environments {
		err := matrix.Releases{All: environment.Releases, Picked: picked[i], Charts: &charts, Cases: r.cases}.Each(ctx,
			func(prepared *release.Prepared) func(matrix.Rendered) error {
				return comparison{r, prepared.Spec, folderOf(prepared.Spec, environment.Releases), &decoder{}, &encoder{}}.compare
			})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *run) update(stale []string) (*Report, error) {
	var outdated []result
	for _, res := range r.results {
		current, err := r.store.holds(res.path(), res.body)
		if err != nil {
			return nil, err
		}
		if !current {
			outdated = append(outdated, res)
		}
	}
	report := &Report{Cases: len(r.results), updated: true}
	for _, res := range outdated {
		if err := r.store.write(res.path(), res.body); err != nil {
			return nil, err
		}
		report.Written = append(report.Written, r.store.locate(res.path()))
	}
	for _, path := range stale {
		if err := r.store.remove(path); err != nil {
			return nil, err
		}
		report.Removed = append(report.Removed, r.store.locate(path))
	}
	return report, nil
}
