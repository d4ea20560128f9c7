package operator

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// maxRelated keeps a ClusterOperator small. Namespaces come first, and must-gather takes them whole.
const maxRelated = 500

// bundleVersion names the entry of versions that has the digest of the bundle. No release is called so: theirs have a slash.
const bundleVersion = "bundle"

// clusterOperator is the part of that object which is ours.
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

// takeOver starts from the status that another operator has left, so that replacing it is an upgrade and no
// install. Until that could be read, nothing is written over it.
func (l *leader) takeOver(ctx context.Context) error {
	name := l.state.ClusterOperator
	if name != l.takenOver && len(l.state.Status.Versions) == 0 {
		left, err := l.writer.read(ctx, l.seen.api, name)
		if err != nil {
			return err
		} else if len(left.Versions) > 0 {
			left.Versions = slices.DeleteFunc(left.Versions, func(v version) bool { return v.Name == bundleVersion })
			l.state.Status = left
			for key := range l.workers {
				if l.state.Releases[key].Revision == 0 {
					l.state.Releases[key] = rollout{Inherited: true}
				}
			}
		}
	}
	l.takenOver = name
	return nil
}

// clusterOperator returns nil unless the release file asks for one.
func (l *leader) clusterOperator() *clusterOperator {
	wanted := &clusterOperator{Name: l.state.ClusterOperator}
	if wanted.Name == "" || wanted.Name != l.takenOver {
		return nil
	}
	wanted.Status.Conditions, wanted.Status.Versions = l.state.Status.Conditions, l.state.Status.Versions
	if l.state.Bundle != "" && len(wanted.Status.Versions) > 0 {
		wanted.Status.Versions = append(slices.Clip(wanted.Status.Versions), version{bundleVersion, l.state.Bundle})
	}

	related := []relatedObject{{Resource: "namespaces", Name: l.options.Namespace}}
	for key, a := range l.workers {
		report := a.latest.Load()
		if report.related == nil && l.state.Releases[key].Revision != 0 {
			return wanted // After a restart the list that is there is better than a part of it.
		}
		namespace, _ := key.split()
		related = append(append(related, relatedObject{Resource: "namespaces", Name: namespace}), report.related...)
	}
	wanted.Status.Related = mostRelated(related)
	return wanted
}

// mostRelated sorts the objects, and returns as many as a ClusterOperator lists.
func mostRelated(objects []relatedObject) []relatedObject {
	rank := func(object relatedObject) int { return oneIf(object.Resource != "namespaces") }
	slices.SortFunc(objects, func(a, b relatedObject) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Group, b.Group),
			cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Name, b.Name))
	})
	objects = slices.Compact(objects)
	return slices.Clone(objects[:min(len(objects), maxRelated)])
}
