package golden

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/topoform/topoform/internal/feature/matrix"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/topology"
)

// variant is a release as one of its golden files has it.
type variant struct {
	name string
	spec release.Spec
}

// variants crosses the topologies with the Kubernetes versions. An environment with facts has a file for those first.
func variants(settings release.Golden, spec release.Spec) []variant {
	var all []variant
	add := func(source, version string) {
		changed := spec
		changed.Topology, changed.KubeVersion = cmp.Or(source, spec.Topology), cmp.Or(version, spec.KubeVersion)
		parts := []string{spec.In.Name, topologyName(source), strings.TrimPrefix(version, "v")}
		all = append(all, variant{strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "-"), changed})
	}

	topologies, versions := settings.Topologies, settings.KubeVersions
	if spec.In.Facts != "" {
		add("", "")
	}
	switch {
	case len(topologies) > 0:
	case spec.In.Facts != "" && len(versions) == 0:
		return all
	case spec.In.Facts != "":
		topologies = []string{""}
	case spec.Pinned():
		topologies = []string{spec.Topology}
	default:
		topologies = topology.Profiles()
	}
	if len(versions) == 0 {
		versions = []string{""}
	}
	for _, source := range topologies {
		for _, version := range versions {
			add(source, version)
		}
	}
	return all
}

func topologyName(source string) string {
	for _, profile := range append(topology.Profiles(), "") {
		if strings.EqualFold(profile, source) {
			return profile
		}
	}
	return strings.TrimSuffix(filepath.Base(source), filepath.Ext(source))
}

func (r *run) cases(spec release.Spec) ([]matrix.Case, error) {
	var cases []matrix.Case
	for _, variant := range variants(r.settings, spec) {
		env, err := variant.spec.Offline()
		if err != nil {
			return nil, fmt.Errorf("golden: %w", err)
		}
		env.Facts, env.Lookup = env.Facts.Redacted(), r.fixtures.lookup(spec.Namespace)
		cases = append(cases, matrix.Case{Name: variant.name, Environment: env})
	}
	return cases, nil
}

// expectedFiles returns the path of every golden file that the release file has, picked or not.
func expectedFiles(settings release.Golden, environments []*release.File) ([]string, error) {
	if slices.Contains(settings.Topologies, release.ClusterTopology) {
		return nil, errors.New("golden.topologies cannot hold cluster, as golden files are made offline; save its facts with 'topoform detect > facts.yaml', and list that file")
	}
	var paths []string
	taken := map[string]bool{}
	for _, environment := range environments {
		for _, spec := range environment.Releases {
			for _, variant := range variants(settings, spec) {
				path := result{folder: folderOf(spec, environment.Releases), name: variant.name}.path()
				if taken[strings.ToLower(path)] {
					return nil, fmt.Errorf("golden: two cases would share the file %s%s; list each topology and version once, and give files of facts different names", variant.name, extension)
				}
				paths, taken[strings.ToLower(path)] = append(paths, path), true
			}
		}
	}
	return paths, nil
}

// folderOf is the release's name, after its namespace if another release has that name too.
func folderOf(spec release.Spec, all []release.Spec) string {
	if slices.ContainsFunc(all, func(other release.Spec) bool { return other.Name == spec.Name && !other.Is(spec) }) {
		return spec.Namespace + "_" + spec.Name
	}
	return spec.Name
}
