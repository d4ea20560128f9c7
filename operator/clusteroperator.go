package operator

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// maxRelated keeps a ClusterOperator small. Namespaces are listed first, since must-gather collects all that is in
// them.
const maxRelated = 500

// bundleVersion names the entry of status.versions with the bundle's digest. It cannot clash with a release's entry,
// whose name has a slash.
const bundleVersion = "bundle"

// clusterOperator has the fields of an OpenShift ClusterOperator that the operator manages.
type clusterOperator struct {
	Name   string `json:"-"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions,omitempty"`
		Versions   []version          `json:"versions,omitempty"`
		Related    []relatedObject    `json:"relatedObjects,omitempty"`
	} `json:"status"`
}

type relatedObject struct {
	Group     string `json:"group"`
	Resource  string `json:"resource"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// adoptClusterOperator continues from the status that an earlier operator left in the ClusterOperator, so that
// replacing that operator is reported as an upgrade and not as an install. The object is not written until this has
// succeeded.
func (l *leader) adoptClusterOperator(ctx context.Context) error {
	name := l.state.ClusterOperator
	if name != l.adoptedClusterOperator && len(l.state.Status.Versions) == 0 {
		existing, err := l.clusterOperatorWriter.read(ctx, l.view.api, name)
		if err != nil {
			return err
		} else if len(existing.Versions) > 0 {
			existing.Versions = slices.DeleteFunc(existing.Versions, func(v version) bool { return v.Name == bundleVersion })
			l.state.Status = existing
			for key := range l.workers {
				if l.state.Releases[key].Revision == 0 {
					l.state.Releases[key] = rollout{Inherited: true}
				}
			}
		}
	}
	l.adoptedClusterOperator = name
	return nil
}

// clusterOperator returns nil unless the release file asks for one.
func (l *leader) desiredClusterOperator() *clusterOperator {
	desired := &clusterOperator{Name: l.state.ClusterOperator}
	if desired.Name == "" || desired.Name != l.adoptedClusterOperator {
		return nil
	}
	desired.Status.Conditions, desired.Status.Versions = l.state.Status.Conditions, l.state.Status.Versions
	if l.state.Bundle != "" && len(desired.Status.Versions) > 0 {
		desired.Status.Versions = append(slices.Clip(desired.Status.Versions), version{bundleVersion, l.state.Bundle})
	}

	related := []relatedObject{{Resource: "namespaces", Name: l.options.Namespace}}
	for key, handle := range l.workers {
		report := handle.latest.Load()
		if report.related == nil && l.state.Releases[key].Revision != 0 {
			return desired // Just after a restart, keep the existing list rather than write a partial one.
		}
		namespace, _ := key.split()
		related = append(append(related, relatedObject{Resource: "namespaces", Name: namespace}), report.related...)
	}
	desired.Status.Related = sortAndLimitRelated(related)
	return desired
}

// sortAndLimitRelated sorts objects with namespaces first, and returns at most maxRelated distinct ones.
func sortAndLimitRelated(objects []relatedObject) []relatedObject {
	rank := func(object relatedObject) int { return oneIf(object.Resource != "namespaces") }
	slices.SortFunc(objects, func(handle, b relatedObject) int {
		return cmp.Or(rank(handle)-rank(b), cmp.Compare(handle.Namespace, b.Namespace), cmp.Compare(handle.Group, b.Group),
			cmp.Compare(handle.Resource, b.Resource), cmp.Compare(handle.Name, b.Name))
	})
	objects = slices.Compact(objects)
	return slices.Clone(objects[:min(len(objects), maxRelated)])
}
