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
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
)

// Options control what [Run] does.
type Options struct {
	// Update rewrites the golden files, and removes those that no longer belong to any case.
	Update bool
	// Environments and Releases select by name. If one of them is empty, it selects all.
	Environments, Releases []string
	// Selectors and IncludeNeeds are as in [release.Selection].
	Selectors    []string
	IncludeNeeds bool
	// Namespace is for the releases that name none. If it is empty they are in "default", whatever a kubeconfig says.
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

// RunFile is [Run] for a release file that is already loaded.
func RunFile(ctx context.Context, file *release.File, options Options) (*Report, error) {
	options.Namespace = cmp.Or(options.Namespace, corev1.NamespaceDefault)
	r, err := newRun(file, options)
	if err != nil {
		return nil, err
	}
	defer r.pending.discard()
	environments, err := selectReleases(file, options)
	if err != nil {
		return nil, err
	}
	expected, err := expectedFiles(file, options.Namespace)
	if err != nil {
		return nil, err
	}
	if err := r.visitAll(ctx, environments); err != nil {
		return nil, err
	}

	// Only a run of every case can tell that a mask is unused, or that a whole release has left the file.
	isComplete := len(r.results) == len(expected)
	if err := r.masks.checkAllUsed(); err != nil && isComplete {
		return nil, fmt.Errorf("%s: %w", file.Path(), err)
	}
	stale, err := r.findStale(expected, isComplete)
	if err != nil {
		return nil, err
	}
	if options.Update {
		return r.update(stale)
	}
	return r.report(stale), nil
}

// selectReleases returns the environments and releases that the options select.
func selectReleases(file *release.File, options Options) ([]matrix.Environment, error) {
	files, err := file.InEach(options.Environments...)
	if err != nil {
		return nil, err
	}
	for _, environment := range files {
		if err := environment.DefaultNamespace(options.Namespace); err != nil {
			return nil, fmt.Errorf("%s: %w", file.Path(), err)
		}
	}
	selected, err := release.Selection{Names: options.Releases, Selectors: options.Selectors, IncludeNeeds: options.IncludeNeeds}.From(files)
	if err != nil {
		return nil, err
	}
	environments := make([]matrix.Environment, len(files))
	for i, environment := range files {
		environments[i] = matrix.Environment{All: environment.Releases, Selected: selected[i]}
	}
	return environments, nil
}

// run is one call of [RunFile].
type run struct {
	settings release.Golden
	isUpdate bool
	store    *store
	// fixtures stand in for a cluster's objects when a template calls lookup.
	fixtures []*manifest.Object
	masks    pathMasks
	// pending holds the new text of the files that an update has to write.
	pending spool

	mutex   sync.Mutex
	results []result
}

// result says how one case compares with its golden file.
type result struct {
	file fileName

	missing bool
	entries []diff.Entry
	effects []effect.Effect
	// lacksCRDs means that the chart has a crds/ directory, but the file is of a format that did not include it.
	lacksCRDs bool

	// newBody is set only by an update, for a file that has to be written.
	newBody *spooledText
}

func newRun(file *release.File, options Options) (*run, error) {
	store, err := newStore(file.Golden.Dir, file.Path())
	if err != nil {
		return nil, err
	}
	fixtures, err := readFixtures(file.Golden.Lookup)
	if err != nil {
		return nil, err
	}
	masks, err := newPathMasks(file.Golden.Mask)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Path(), err)
	}
	return &run{settings: file.Golden, isUpdate: options.Update, store: store, fixtures: fixtures, masks: masks}, nil
}

// visitAll renders every case, and leaves a result for each in r.results, sorted by path.
func (r *run) visitAll(ctx context.Context, environments []matrix.Environment) error {
	err := matrix.Matrix{Environments: environments, Cases: r.cases}.Each(ctx, func() matrix.Visitor {
		return (&releaseVisitor{run: r, environments: environments}).visit
	})
	slices.SortFunc(r.results, func(a, b result) int { return cmp.Compare(a.file.path(), b.file.path()) })
	return err
}

func (r *run) addResult(res result) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.results = append(r.results, res)
}
