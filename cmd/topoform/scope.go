package main

import (
	"fmt"
	"slices"

	"github.com/topoform/topoform/release"
)

// scope holds the releases that a command works on in one environment.
type scope struct {
	// file is nil for a release that is given as NAME CHART.
	file *release.File
	// selected are the releases that the arguments select, with the flags merged in.
	selected []release.Spec
}

// scopes returns a scope for each environment that -e names, or for all of them. Only offline commands can cover more
// than one environment.
func (f *releaseFlags) scopes(args []string) ([]scope, error) {
	if f.config == "" {
		specs, err := f.specs(args)
		return []scope{{selected: specs}}, err
	}
	files, err := f.loadEachEnvironment(f.cmd.Context())
	if err != nil {
		return nil, err
	}
	selected, err := f.selectReleases(files, args)
	if err != nil {
		return nil, err
	}
	scopes := make([]scope, len(files))
	for i, file := range files {
		scopes[i].file = file
		scopes[i].selected, err = f.withFlags(selected[i])
		if err != nil {
			return nil, err
		}
		rendered := release.WithNeeds(scopes[i].selected, scopes[i].all())
		readsCluster := slices.ContainsFunc(rendered, func(spec release.Spec) bool { return spec.Topology == release.ClusterTopology })
		if readsCluster && file.Environment.Name != "" && len(f.environments) != 1 {
			return nil, usageError(f.cmd, fmt.Errorf("the topology %s is that of one environment; name it with -e", release.ClusterTopology))
		}
	}
	return scopes, nil
}

// all returns every release of the environment, in the order of the file. Only the selected ones have the flags merged in.
func (s scope) all() []release.Spec {
	if s.file == nil {
		return s.selected
	}
	all := slices.Clone(s.file.Releases)
	for _, spec := range s.selected {
		all[slices.IndexFunc(all, spec.Is)] = spec
	}
	return all
}

func (s scope) environment() string {
	if s.file == nil {
		return ""
	}
	return s.file.Environment.Name
}

// wrapError adds the name of the environment to an error.
func (s scope) wrapError(err error) error {
	if s.environment() == "" {
		return err
	}
	return fmt.Errorf("in environment %s: %w", s.environment(), err)
}
