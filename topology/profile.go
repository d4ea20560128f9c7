package topology

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/topoform/topoform/internal/kube/kubeapi"
)

const (
	multiZone = "MultiZone"
	// newestVersion is the Kubernetes release of the client libraries, which Helm also assumes offline.
	newestVersion = "v1.37.0"
)

type profile struct {
	name                  string
	controlPlane, workers Pool
}

// profiles describes the smallest real cluster of each mode. Only a control plane can be DualReplica or External.
func profiles() []profile {
	return []profile{
		{string(SingleReplica), newPool(SingleReplica, 1), newPool(SingleReplica, 1)},
		{string(DualReplica), newPool(DualReplica, 2), newPool(HighlyAvailable, 2)},
		{string(HighlyAvailableArbiter), newPool(HighlyAvailableArbiter, 2), newPool(HighlyAvailable, 2)},
		{string(HighlyAvailable), newPool(HighlyAvailable, 3), newPool(HighlyAvailable, 3)},
		{multiZone, newPool(HighlyAvailable, 3, "a", "b", "c"), newPool(HighlyAvailable, 3, "a", "b", "c")},
		{string(External), newPool(External, 0), newPool(SingleReplica, 1)},
	}
}

// Profiles lists the names that [Load] knows.
func Profiles() []string {
	var names []string
	for _, p := range profiles() {
		names = append(names, p.name)
	}
	return names
}

// Load returns the facts of a profile, whose name is not case-sensitive, or of a file that `topoform detect` printed.
//
// If kubeVersion is given, the facts are converted to that version with [Facts.AtVersion]. If it is empty, a profile
// gets the newest version, and a file keeps its own.
func Load(profileOrFile, kubeVersion string) (*Facts, error) {
	known := profiles()
	i := slices.IndexFunc(known, func(p profile) bool { return strings.EqualFold(p.name, profileOrFile) })
	if i < 0 {
		return loadFile(profileOrFile, kubeVersion)
	}
	facts := profileFacts()
	facts.ControlPlane, facts.Workers = known[i].controlPlane, known[i].workers
	return facts.AtVersion(cmp.Or(kubeVersion, newestVersion))
}

// AtVersion returns a copy of f for another Kubernetes version with its default feature gates. Built-in APIs that were
// added or removed between the two versions are added to or removed from the list of APIs.
func (f *Facts) AtVersion(kubeVersion string) (*Facts, error) {
	parsed, err := parseVersion(kubeVersion)
	if err != nil {
		return nil, err
	}
	supports := Supports{UnhealthyPodEvictionPolicy: parsed.AtLeast(version.MajorMinor(1, 27))}
	supports.Fields = f.fieldsAt(int(parsed.Minor()))
	switch {
	case parsed.AtLeast(version.MajorMinor(1, 34)):
		supports.TrafficDistribution = trafficDistributions()
	case parsed.AtLeast(version.MajorMinor(1, 31)):
		supports.TrafficDistribution = []string{preferClose}
	}
	facts := f.WithSupports(supports)
	if own, err := parseVersion(f.KubeVersion); err == nil { // A profile has no version of its own.
		facts.APIVersions = kubeapi.Moved(facts.APIVersions, own, parsed)
	}
	facts.KubeVersion = "v" + strings.TrimPrefix(kubeVersion, "v")
	if len(parsed.Components()) == 2 {
		facts.KubeVersion = fmt.Sprintf("v%s.0", parsed)
	}
	return facts, nil
}

func parseVersion(kubeVersion string) (*version.Version, error) {
	parsed, err := version.ParseGeneric(kubeVersion)
	if err != nil {
		return nil, fmt.Errorf("%q is not a Kubernetes version, such as 1.34 or v1.34.3", kubeVersion)
	}
	return parsed, nil
}
