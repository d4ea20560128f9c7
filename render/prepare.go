package render

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"k8s.io/apimachinery/pkg/runtime"
)

// prepare returns the enabled charts and what their templates see, as `helm install` works them out.
func (in Input) prepare(user map[string]any, compute computeFunc) (*folder, chartutil.Values, error) {
	if err := chartutil.ValidateReleaseName(in.Name); err != nil {
		return nil, nil, fmt.Errorf("release name %q: %w", in.Name, err)
	}
	if kind := in.Chart.root.Metadata.Type; kind != "" && kind != "application" {
		return nil, nil, fmt.Errorf("chart %s is a %s chart, which only other charts can use", in.Chart.Name(), kind)
	}
	if err := in.Chart.parse(); err != nil {
		return nil, nil, err
	}
	root, err := in.Chart.root.instance(compute)
	if err != nil {
		return nil, nil, err
	}
	if err := chartutil.ProcessDependenciesWithMerge(root, user); err != nil {
		return nil, nil, err
	}
	values, err := chartutil.CoalesceValues(root, user)
	if err != nil {
		return nil, nil, err
	}
	if err := chartutil.ValidateAgainstSchema(root, values); err != nil {
		return nil, nil, err
	}
	capabilities, err := in.capabilities(root)
	return &folder{Chart: root}, chartutil.Values{"Capabilities": capabilities, "Release": in.release(), "Values": values}, err
}

// instance returns a tree of Helm charts for one render, since Helm changes the tree that it is given.
func (f *folder) instance(compute computeFunc) (*chart.Chart, error) {
	instance, metadata := *f.Chart, *f.Metadata
	instance.Metadata = &metadata
	metadata.Dependencies = slices.Clone(metadata.Dependencies)
	for i, dependency := range metadata.Dependencies {
		metadata.Dependencies[i] = new(*dependency)
	}

	instance.Values = map[string]any{}
	overlay(instance.Values, runtime.DeepCopyJSON(f.Values))
	if template := f.file(topologyFile); template != nil {
		computed, err := compute(path.Join(f.Name(), topologyFile), template)
		if err != nil {
			return nil, err
		}
		overlay(instance.Values, computed)
	}

	for _, subchart := range f.subcharts {
		nested, err := subchart.instance(compute)
		if err != nil {
			return nil, err
		}
		instance.AddDependency(nested)
	}
	return &instance, nil
}

func (in Input) release() map[string]any {
	return map[string]any{
		"Name":      in.Name,
		"Namespace": cmp.Or(in.Namespace, "default"),
		"IsUpgrade": in.Moment.Upgrade,
		"IsInstall": !in.Moment.Upgrade,
		"Revision":  max(in.Moment.Revision, 1),
		// Charts put this in selectors, which cannot change when a release is adopted.
		"Service": "Helm",
	}
}
