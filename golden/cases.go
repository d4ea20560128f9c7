package golden

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/topoform/topoform/internal/matrix"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/topology"
)

// cases crosses the topologies with the Kubernetes versions.
func (r *run) cases(spec release.Spec) ([]matrix.Case, error) {
	topologies, versions := r.file.Golden.Topologies, r.file.Golden.KubeVersions
	if len(topologies) == 0 {
		topologies = topology.Profiles()
		if spec.Pinned() {
			topologies = []string{spec.Topology}
		}
	}
	if slices.Contains(topologies, release.ClusterTopology) {
		return nil, errors.New("golden.topologies cannot hold cluster, as golden files are made offline; save its facts with 'topoform detect > facts.yaml', and list that file")
	}
	if len(versions) == 0 {
		versions = []string{""}
	}
	var cases []matrix.Case
	for _, source := range topologies {
		for _, version := range versions {
			spec := spec
			spec.Topology, spec.KubeVersion = source, cmp.Or(version, spec.KubeVersion)
			env, err := spec.Offline()
			if err != nil {
				return nil, fmt.Errorf("golden: %w", err)
			}
			env.Facts, env.Lookup = env.Facts.Redacted(), r.fixtures.lookup(spec.Namespace)
			name := caseName(source, version)
			if slices.ContainsFunc(cases, func(c matrix.Case) bool { return strings.EqualFold(c.Name, name) }) {
				return nil, fmt.Errorf("golden: two cases would share the file %s%s; list each topology and version once, and give files of facts different names", name, extension)
			}
			cases = append(cases, matrix.Case{Name: name, Environment: env})
		}
	}
	return cases, nil
}

func caseName(source, version string) string {
	name := strings.TrimSuffix(filepath.Base(source), filepath.Ext(source))
	for _, profile := range topology.Profiles() {
		if strings.EqualFold(profile, source) {
			name = profile
		}
	}
	if version == "" {
		return name
	}
	return name + "-" + strings.TrimPrefix(version, "v")
}

// folder is the release's name, after its namespace if another release has that name too.
func (r *run) folder(spec release.Spec) string {
	if slices.ContainsFunc(r.file.Releases, func(other release.Spec) bool { return other.Name == spec.Name && !other.Is(spec) }) {
		return spec.Namespace + "_" + spec.Name
	}
	return spec.Name
}
