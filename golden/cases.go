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

// variant is a topology and a Kubernetes version for which a release has a golden file. Where one of them is empty,
// the release's or the environment's own applies.
type variant struct{ topology, kubeVersion string }

// variantsOf returns every combination of the golden topologies and versions. In an environment with facts, the first
// variant is that cluster as it is.
func variantsOf(settings release.Golden, spec release.Spec) []variant {
	var variants []variant
	hasFacts := spec.In.Facts != ""
	if hasFacts {
		variants = append(variants, variant{})
		if len(settings.Topologies) == 0 && len(settings.KubeVersions) == 0 {
			return variants
		}
	}

	var topologies []string
	switch {
	case len(settings.Topologies) > 0:
		topologies = settings.Topologies
	case hasFacts:
		topologies = []string{""}
	case spec.Pinned():
		topologies = []string{spec.Topology}
	default:
		topologies = topology.Profiles()
	}
	versions := settings.KubeVersions
	if len(versions) == 0 {
		versions = []string{""}
	}
	for _, source := range topologies {
		for _, version := range versions {
			variants = append(variants, variant{source, version})
		}
	}
	return variants
}

// caseName returns ENVIRONMENT-TOPOLOGY-VERSION, without the parts that are empty.
func (v variant) caseName(environment string) string {
	parts := []string{environment, topologyName(v.topology), strings.TrimPrefix(v.kubeVersion, "v")}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "-")
}

// topologyName returns a profile in its usual spelling, or the name of a facts file without its extension.
func topologyName(source string) string {
	for _, profile := range append(topology.Profiles(), "") {
		if strings.EqualFold(profile, source) {
			return profile
		}
	}
	return strings.TrimSuffix(filepath.Base(source), filepath.Ext(source))
}

// cases returns a case for each golden file of a release.
func (r *run) cases(spec release.Spec) ([]matrix.Case, error) {
	var cases []matrix.Case
	for _, v := range variantsOf(r.settings, spec) {
		changed := spec
		changed.Topology = cmp.Or(v.topology, spec.Topology)
		changed.KubeVersion = cmp.Or(v.kubeVersion, spec.KubeVersion)
		env, err := changed.Offline()
		if err != nil {
			return nil, fmt.Errorf("golden: %w", err)
		}
		env.Facts = env.Facts.Redacted()
		env.Lookup = matrix.LookupAmong(r.fixtures, spec.Namespace, nil)
		cases = append(cases, matrix.Case{Name: v.caseName(spec.In.Name), Environment: env})
	}
	return cases, nil
}

// fileName identifies a golden file.
type fileName struct {
	// directory is named after the release.
	directory string
	caseName  string
}

// path is relative to the directory of all golden files, and has a forward slash.
func (f fileName) path() string { return f.directory + "/" + f.caseName + extension }

// directoryOf returns the release's name. If a release in another namespace has that name too, it is NAMESPACE_NAME.
func directoryOf(spec release.Spec, all []release.Spec) string {
	for i := range all {
		if all[i].Name == spec.Name && all[i].Namespace != spec.Namespace {
			return spec.Namespace + "_" + spec.Name
		}
	}
	return spec.Name
}

// expectedFiles returns the path of every golden file that belongs to the release file, also for the environments and
// releases that are not selected.
func expectedFiles(file *release.File, defaultNamespace string) ([]string, error) {
	if slices.Contains(file.Golden.Topologies, release.ClusterTopology) {
		return nil, errors.New("golden.topologies cannot hold cluster, as golden files are made offline; " +
			"save its facts with 'topoform detect > facts.yaml', and list that file")
	}
	environments := file.EnvironmentNames()
	if len(environments) == 0 {
		environments = []string{""}
	}
	var paths []string
	taken := map[string]bool{} // The keys are in lower case, because some file systems ignore case.
	for _, environment := range environments {
		specs := file.ReleasesIn(environment)
		for i := range specs {
			specs[i].Namespace = cmp.Or(specs[i].Namespace, defaultNamespace)
		}
		for _, spec := range specs {
			for _, v := range variantsOf(file.Golden, spec) {
				name := fileName{directoryOf(spec, specs), v.caseName(environment)}
				if taken[strings.ToLower(name.path())] {
					return nil, fmt.Errorf("golden: two cases would share the file %s%s; "+
						"list each topology and version once, and give files of facts different names", name.caseName, extension)
				}
				taken[strings.ToLower(name.path())] = true
				paths = append(paths, name.path())
			}
		}
	}
	return paths, nil
}
