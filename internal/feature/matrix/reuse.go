package matrix

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/render/fit"
	"github.com/topoform/topoform/topology"
)

// renderKey is a hash of all the inputs of a render except the served APIs. Nearly every cluster has a different list
// of those, and a chart asks for only a few, so they are compared after the render: see [render.APIUsage].
type renderKey [sha256.Size]byte

// keyedCase is a case with the key of its render.
type keyedCase struct {
	Case

	key renderKey
}

// withKeys computes the key of each case of a release.
func withKeys(ctx context.Context, prepared *release.Prepared, cases []Case) []keyedCase {
	keyed := make([]keyedCase, len(cases))
	for i, c := range cases {
		inputs, err := describeInputs(ctx, prepared, c)
		if err != nil {
			// The render will report the error. Until then, keep this case apart from all others.
			inputs = fmt.Appendf(nil, "%p %q %q", prepared, prepared.Spec.In.Name, c.Name)
		}
		keyed[i] = keyedCase{c, sha256.Sum256(inputs)}
	}
	return keyed
}

// describeInputs returns a text that is equal for two cases only if their renders are, given the same served APIs.
//
// A chart never sees the facts or the environment's values. It sees only what the templates of values print, so that
// is what counts. Two environments that differ in their domain thus share the render of a release that ignores it.
func describeInputs(ctx context.Context, prepared *release.Prepared, c Case) ([]byte, error) {
	spec := prepared.Spec
	computed, err := render.ComputedDigest(ctx, c.ValuesInput(prepared))
	if err != nil {
		return nil, err
	}
	// Fit rules run after the chart, and do read the facts.
	var fitFacts *topology.Facts
	if fit.Needs(spec.Fit) > topology.NeedNothing {
		fitFacts = c.Facts
	}
	inputs, err := json.Marshal([]any{spec, computed, prepared.Values.Secrets(), c.Helm, c.KubeVersion, c.Live, fitFacts})
	if err != nil {
		return nil, err
	}

	// These inputs are identified by their addresses. The batch's tasks keep them alive for as long as its cache is in use.
	inputs = fmt.Appendf(inputs, " chart %p", prepared.Chart)
	for _, crd := range c.Needed {
		inputs = fmt.Appendf(inputs, " crd %p", crd)
	}
	for _, layer := range spec.Values {
		inputs = fmt.Appendf(inputs, " layer %p", layer.Node) // Findings about inline values name their line.
	}
	return inputs, nil
}

// renderCache holds the renders of one release that an environment has yet to use. It also holds the most recent ones,
// because the cases of [Release.RenderResized] are not known in advance.
type renderCache struct {
	documents render.Cache
	byKey     parallel.Recent[renderKey, *apiVariants]
}

// pin keeps the renders of the cases, once they are made, until unpin is called for the same cases.
func (r *renderCache) pin(cases []keyedCase) {
	for _, c := range cases {
		r.byKey.Pin(c.key)
	}
}

func (r *renderCache) unpin(cases []keyedCase) {
	for _, c := range cases {
		r.byKey.Unpin(c.key)
	}
}

// maxAPIVariants bounds the renders that are kept for one key. A chart that prints the whole list of APIs has a
// different render on every cluster.
const maxAPIVariants = 8

// apiVariants are the renders that have the same key, but got different answers about the served APIs.
type apiVariants struct {
	mutex   sync.Mutex
	renders []Rendered
}

// render returns an earlier render that has the same inputs, or else a new one.
func (r *renderCache) render(ctx context.Context, prepared *release.Prepared, c keyedCase) (Rendered, error) {
	variants, _ := r.byKey.Do(c.key, func() (*apiVariants, error) { return &apiVariants{}, nil })
	variants.mutex.Lock()
	defer variants.mutex.Unlock()
	for _, earlier := range variants.renders {
		if slices.Equal(earlier.Cases[0].APIVersions, c.APIVersions) || earlier.Output.APIUsage().Matches(c.APIVersions) {
			return earlier, nil
		}
	}

	c.Cache = &r.documents
	rendered, err := Render(ctx, prepared, c.Case)
	r.documents.Trim()
	if err != nil {
		return Rendered{}, err
	}
	if len(variants.renders) == maxAPIVariants {
		variants.renders = slices.Delete(variants.renders, 0, 1)
	}
	variants.renders = append(variants.renders, rendered)
	return rendered, nil
}

// failedCase is a case that does not render.
type failedCase struct {
	name string
	err  error
}

// renderAll renders the cases in parallel, and groups those that share a render. Both results are in the order of the
// cases. The caller pins the cases, so that equal ones get the same render even if the cache is trimmed meanwhile.
func (r *renderCache) renderAll(ctx context.Context, prepared *release.Prepared, cases []keyedCase) ([]Rendered, []failedCase) {
	// Cases with one key would only wait for each other, so one goroutine takes them all.
	var indexesByKey [][]int
	for i, c := range cases {
		group := slices.IndexFunc(indexesByKey, func(indexes []int) bool { return cases[indexes[0]].key == c.key })
		if group < 0 {
			indexesByKey = append(indexesByKey, []int{i})
		} else {
			indexesByKey[group] = append(indexesByKey[group], i)
		}
	}
	results, errs := make([]Rendered, len(cases)), make([]error, len(cases))
	_ = parallel.Each(indexesByKey, func(indexes []int) error {
		for _, i := range indexes {
			errs[i] = parallel.Catch(func() (err error) {
				results[i], err = r.render(ctx, prepared, cases[i])
				return err
			})
		}
		return nil
	})

	var renders []Rendered
	var failures []failedCase
	for i, c := range cases {
		if errs[i] != nil {
			failures = append(failures, failedCase{c.Name, errs[i]})
			continue
		}
		shared := slices.IndexFunc(renders, func(other Rendered) bool { return other.Output == results[i].Output })
		if shared < 0 {
			renders = append(renders, Rendered{Cases: []Case{c.Case}, Objects: results[i].Objects, Output: results[i].Output})
		} else {
			renders[shared].Cases = append(renders[shared].Cases, c.Case)
		}
	}
	return renders, failures
}
