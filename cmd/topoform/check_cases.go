package main

import (
	"slices"

	"github.com/topoform/topoform/internal/feature/matrix"
	"github.com/topoform/topoform/internal/kube/kubeapi"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/topology"
)

// cases returns the clusters to check a release on: the one that its topology or its environment describes, or else
// every profile.
func (c *checker) cases(spec release.Spec) ([]matrix.Case, error) {
	if spec.Topology == release.ClusterTopology {
		env, err := c.detectEnvironment(spec)
		return []matrix.Case{{Name: caseName(spec), Environment: env}}, err
	}
	topologies := topology.Profiles()
	if spec.Topology != "" || spec.In.Facts != "" {
		topologies = []string{spec.Topology}
	}
	var cases []matrix.Case
	for _, name := range topologies {
		spec.Topology = name
		env, err := spec.Offline()
		if err != nil {
			return nil, err
		}
		if !env.Live {
			// Helm's offline list of APIs has long-removed betas, so a chart would select an API that no cluster serves.
			defaults, _ := c.defaultAPIs.Do(env.KubeVersion, func() ([]string, error) { return kubeapi.Defaults(env.KubeVersion), nil })
			env.APIVersions = slices.Concat(defaults, env.APIVersions)
			env.Live = true
		}
		cases = append(cases, matrix.Case{Name: caseName(spec), Environment: env})
	}
	return cases, nil
}

// detectEnvironment reads the facts of the current cluster. It probes every field that is behind a feature gate, for
// the rule "unsupported", and the fields that the release's templates ask about.
func (c *checker) detectEnvironment(spec release.Spec) (render.Environment, error) {
	options := topology.Options{Need: topology.NeedSupport, AllGated: true}
	if hasChart := spec.Name != ""; hasChart {
		spec.Redact = true
		prepared, err := release.Prepare(c.cmd.Context(), spec)
		if err != nil {
			return render.Environment{}, err
		}
		options.Fields = prepared.AskedFields()
	}
	return clusterEnvironment(c.cmd.Context(), c.releases.globals, spec, options)
}

// caseName returns the name of the environment or of the topology, or "ENVIRONMENT as TOPOLOGY" if there are both.
func caseName(spec release.Spec) string {
	if spec.In.Name != "" && spec.Topology != "" {
		return spec.In.Name + " as " + spec.Topology
	}
	return spec.In.Name + spec.Topology
}
