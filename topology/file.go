package topology

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/internal/kube/kubeapi"
)

func loadFile(path, kubeVersion string) (*Facts, error) {
	saved, err := LoadSaved(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("topology %q is neither a file nor a profile (%s)", path, strings.Join(Profiles(), ", "))
	case err != nil:
		return nil, err
	case kubeVersion != "":
		return saved.AtVersion(kubeVersion)
	}
	return &saved.Facts, nil
}

// LoadSaved reads a file of facts.
func LoadSaved(path string) (*Saved, error) {
	data, err := text.ReadFile(path)
	if err != nil {
		return nil, err
	}

	// The file is decoded twice, so that one written by hand can be short. The first pass gives the values from which
	// defaults are derived. The second pass writes what the file states over those defaults.
	var stated Saved
	if err := text.UnmarshalStrict(path, data, &stated); err != nil {
		return nil, err
	}
	derived, err := stated.deriveDefaults()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	saved := &Saved{Facts: *derived}
	if err := text.UnmarshalStrict(path, data, saved); err != nil {
		return nil, err
	}
	// The derived version and modes are those of the file, in their normal spelling.
	saved.KubeVersion = derived.KubeVersion
	saved.ControlPlane.Mode, saved.Workers.Mode = derived.ControlPlane.Mode, derived.Workers.Mode
	if err := saved.validate(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	saved.fillEmptyLists()
	return saved, nil
}

// deriveDefaults returns the facts that follow from the modes, nodes, zones, version and support that f states.
func (f *Facts) deriveDefaults() (*Facts, error) {
	facts := profileFacts()
	if f.Source == FromOpenShift { // OpenShift has a TLS profile, but only the file can say which.
		facts.OpenShift.TLSProfile = nil
	}
	for i, stated := range f.pools() {
		mode, err := parseMode(string(stated.Mode))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", stated.name, err)
		}
		known := profiles()
		usual := known[slices.IndexFunc(known, func(p profile) bool { return p.name == string(mode) })].controlPlane
		*facts.pools()[i].Pool = newPool(mode, cmp.Or(stated.Nodes, usual.Nodes), stated.Zones...)
	}
	facts, err := facts.AtVersion(cmp.Or(f.KubeVersion, newestVersion))
	if err != nil {
		return nil, fmt.Errorf("kubeVersion: %w", err)
	}
	if f.Supports.TrafficDistribution != nil {
		facts.Supports.TrafficDistribution = f.Supports.TrafficDistribution
	}
	return facts.fillDerived(), nil
}

// profileFacts returns the starting point for facts that were not detected.
func profileFacts() *Facts {
	return &Facts{Source: FromProfile, OpenShift: OpenShift{TLSProfile: newTLSProfile("")}}
}

// validate catches contradictions, as in a file whose mode was edited but whose replicas were not.
func (f *Facts) validate() error {
	if sources := []Source{FromOpenShift, FromNodes, FromProfile}; !slices.Contains(sources, f.Source) {
		return fmt.Errorf("source %q is not one of %v", f.Source, sources)
	}
	for _, pool := range f.pools() {
		replicasSuitMode := pool.Replicas >= 1 && (pool.Replicas > 1) == SingleReplica.Below(pool.Mode)
		budgetBlocksDrains := pool.PDB && pool.Replicas == 1
		switch {
		case pool.Nodes < 0:
			return fmt.Errorf("%s.nodes is %d, and cannot be negative", pool.name, pool.Nodes)
		case !replicasSuitMode || budgetBlocksDrains:
			return fmt.Errorf("%s: replicas: %d with pdb: %t does not suit mode %s; remove both to have them derived",
				pool.name, pool.Replicas, pool.PDB, pool.Mode)
		case pool.Quorum%2 != 1:
			return fmt.Errorf("%s.quorum is %d, and must be odd and positive; remove it to have it derived", pool.name, pool.Quorum)
		}
	}
	for name := range f.Supports.Fields {
		if _, err := kubeapi.ParseFieldName(name); err != nil {
			return fmt.Errorf("supports.fields: %w", err)
		}
	}
	for _, value := range append([]string{f.TrafficDistribution}, f.Supports.TrafficDistribution...) {
		if value != "" && !slices.Contains(trafficDistributions(), value) {
			return fmt.Errorf("trafficDistribution %q is not one of %v", value, trafficDistributions())
		}
	}
	return nil
}
