package main

import (
	"fmt"
	"slices"

	"github.com/topoform/topoform/release"
)

// scope is what a command works on in one environment.
type scope struct {
	// file is nil for a release on the command line.
	file *release.File
	// picked have had the flags laid over them.
	picked []release.Spec
}

// scopes is specs for an offline command, which covers every environment unless -e names some.
func (f *releaseFlags) scopes(args []string) ([]scope, error) {
	if f.config == "" {
		specs, err := f.specs(args)
		return []scope{{picked: specs}}, err
	}
	files, err := f.each(f.cmd.Context())
	if err != nil {
		return nil, err
	}
	picked, err := f.pick(files, args)
	if err != nil {
		return nil, err
	}
	scopes := make([]scope, len(files))
	for i, file := range files {
		scopes[i].file = file
		if scopes[i].picked, err = f.withFlags(picked[i]); err != nil {
			return nil, err
		}
		// Reading a cluster takes saying which.
		rendered := release.WithNeeds(scopes[i].picked, scopes[i].all())
		live := slices.ContainsFunc(rendered, func(spec release.Spec) bool { return spec.Topology == release.ClusterTopology })
		if live && file.Environment.Name != "" && len(f.environments) != 1 {
			return nil, usageError(f.cmd, fmt.Errorf("the topology %s is that of one environment; name it with -e", release.ClusterTopology))
		}
	}
	return scopes, nil
}

// all returns the picked releases in their places among the rest of the file's, which flags do not reach.
func (s scope) all() []release.Spec {
	if s.file == nil {
		return s.picked
	}
	all := slices.Clone(s.file.Releases)
	for _, spec := range s.picked {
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

// locate says in which environment an error has come about.
func (s scope) locate(err error) error {
	if s.environment() == "" {
		return err
	}
	return fmt.Errorf("in environment %s: %w", s.environment(), err)
}
