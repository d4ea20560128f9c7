package topology

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Saved is a file of facts, as `topoform detect` prints it.
type Saved struct {
	Facts

	// ClusterID is that of the cluster that the facts came from. Without it they describe a class of clusters.
	ClusterID string `json:"clusterID,omitempty"`
}

// Outdated describes the differences between a cluster's live facts and the saved ones that could affect a render. It
// ignores node counts, which autoscalers change all the time, and compares only what follows from them. It also ignores
// support, which follows from the version.
func (s *Saved) Outdated(live *Facts) []string {
	var changes []string
	compare := func(key string, saved, live any) {
		if !reflect.DeepEqual(saved, live) {
			changes = append(changes, fmt.Sprintf("%s is %v, not %v", key, live, saved))
		}
	}
	compare("kubeVersion", s.KubeVersion, live.KubeVersion)
	for i, saved := range s.pools() {
		now := live.pools()[i]
		compare(saved.name+".mode", saved.Mode, now.Mode)
		compare(saved.name+".zones", saved.Zones, now.Zones)
		if saved.Mode == now.Mode {
			compare(saved.name+".quorum", saved.Quorum, now.Quorum)
		}
	}

	platform := live.Redacted().OpenShift
	if platform.TLSProfile == nil {
		platform.TLSProfile = s.OpenShift.TLSProfile
	}
	if !reflect.DeepEqual(s.OpenShift, platform) {
		changes = append(changes, "OpenShift's settings have changed")
	}

	if len(s.APIVersions) == 0 { // A file that was written by hand may list no APIs.
		return changes
	}
	before, after := sets.New(s.APIVersions...), sets.New(live.APIVersions...)
	if gained := after.Difference(before); gained.Len() > 0 {
		changes = append(changes, "the cluster has new APIs in "+summarizeGroups(gained))
	}
	if lost := before.Difference(after); lost.Len() > 0 {
		changes = append(changes, "the cluster has lost APIs in "+summarizeGroups(lost))
	}
	return changes
}

func summarizeGroups(apiVersions sets.Set[string]) string {
	const shown = 3
	var groups []string
	for apiVersion := range apiVersions {
		group, _, _ := strings.Cut(apiVersion, "/")
		groups = append(groups, group)
	}
	groups = slices.Compact(slices.Sorted(slices.Values(groups)))
	if len(groups) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(groups[:shown], ", "), len(groups)-shown)
	}
	return strings.Join(groups, ", ")
}
