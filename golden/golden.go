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

	"github.com/topoform/topoform/internal/diff"
	"github.com/topoform/topoform/internal/matrix"
	"github.com/topoform/topoform/internal/parallel"
	"github.com/topoform/topoform/release"
)

// Options say what [Run] does.
type Options struct {
	// Update rewrites the golden files, and removes those that it made earlier and that no case has now.
	Update bool
	// Releases picks releases by name. The default is all.
	Releases []string
	// Namespace is for releases that name none. The default is "default", whatever a kubeconfig says.
	Namespace string
}

// Run renders each release of a release file for each of its golden topologies and Kubernetes versions,
// and compares the result with the golden files. An update writes nothing unless every case renders.
func Run(ctx context.Context, releaseFile string, options Options) (*Report, error) {
	r, specs, err := newRun(releaseFile, options)
	if err != nil {
		return nil, err
	}
	if err := parallel.Each(specs, func(spec release.Spec) error { return r.release(ctx, spec) }); err != nil {
		return nil, err
	}
	whole := len(specs) == len(r.file.Releases)
	if err := r.masks.unused(); err != nil && whole {
		return nil, fmt.Errorf("%s: %w", releaseFile, err)
	}

	slices.SortFunc(r.results, func(a, b result) int { return cmp.Compare(a.path(), b.path()) })
	stale, err := r.store.stale(r.results, whole)
	if err != nil {
		return nil, err
	}
	if options.Update {
		return r.update(stale)
	}
	return r.report(stale), nil
}

type run struct {
	file     *release.File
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
	// text is what the file should hold. It is only printed for an update.
	text []byte
}

func (r result) path() string { return r.folder + "/" + r.name + extension }

func newRun(releaseFile string, options Options) (*run, []release.Spec, error) {
	file, err := release.LoadFile(releaseFile)
	if err != nil {
		return nil, nil, err
	}
	r := &run{file: file, updating: options.Update}
	if r.store, err = newStore(file.Golden.Dir, releaseFile); err != nil {
		return nil, nil, err
	}
	if r.fixtures, err = readFixtures(file.Golden.Lookup); err != nil {
		return nil, nil, err
	}
	var specs []release.Spec
	if err = file.DefaultNamespace(cmp.Or(options.Namespace, corev1.NamespaceDefault)); err == nil {
		specs, err = file.Select(options.Releases)
	}
	if err == nil {
		r.masks, err = newPathMasks(file.Golden.Mask)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", releaseFile, err)
	}
	return r, specs, nil
}

func (r *run) release(ctx context.Context, spec release.Spec) error {
	cases, err := r.cases(spec)
	if err != nil {
		return err
	}
	prepared, err := release.Prepare(ctx, spec)
	if err != nil {
		return fmt.Errorf("release %s: %w", spec.Name, err)
	}
	var saved decoder
	return matrix.Each(ctx, prepared, cases, func(rendered matrix.Rendered) error {
		return r.compare(r.folder(spec), rendered, &saved)
	})
}

func (r *run) update(stale []string) (*Report, error) {
	var outdated []result
	for _, res := range r.results {
		current, err := r.store.holds(res.path(), res.text)
		if err != nil {
			return nil, err
		}
		if !current {
			outdated = append(outdated, res)
		}
	}
	report := &Report{Cases: len(r.results), updated: true}
	for _, res := range outdated {
		if err := r.store.write(res.path(), res.text); err != nil {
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
