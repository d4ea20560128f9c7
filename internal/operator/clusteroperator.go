package operator

import (
	"cmp"
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/apply"
)

// maxRelated keeps a ClusterOperator small. Namespaces come first, and must-gather takes them whole.
const maxRelated = 500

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

func (l *leader) clusterOperatorName() string {
	if l.file == nil {
		return ""
	}
	return l.file.Operator.ClusterOperator
}

// takeOver starts from the status that another operator has left, so that replacing it is an upgrade and no
// install. Until that could be read, nothing is written over it.
func (l *leader) takeOver(ctx context.Context) error {
	name := l.clusterOperatorName()
	if name != l.takenOver && len(l.state.Status.Versions) == 0 {
		left, err := l.mirror.read(ctx, l.seen.api, name)
		if err != nil {
			return err
		} else if len(left.Versions) > 0 {
			l.state.Status = left
			for _, spec := range l.file.Releases {
				if key := keyOf(spec); l.state.Releases[key].Revision == 0 {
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
	wanted := &clusterOperator{Name: l.clusterOperatorName()}
	if wanted.Name == "" || wanted.Name != l.takenOver {
		return nil
	}
	wanted.Status.Conditions, wanted.Status.Versions = l.state.Status.Conditions, l.state.Status.Versions

	related := map[relatedObject]bool{{Resource: "namespaces", Name: l.options.Namespace}: true}
	for key, a := range l.workers {
		report := a.latest.Load()
		if report.inventory == nil && l.state.Releases[key].Revision != 0 {
			return wanted // After a restart the list that is there is better than a part of it.
		}
		related[relatedObject{Resource: "namespaces", Name: a.given.spec.Namespace}] = true
		for _, entry := range report.inventory {
			if resource, served := l.seen.api.Resource(entry.GroupKind().WithVersion("")); served && entry.Role == apply.Applied {
				related[relatedObject{entry.Group, resource.Resource, entry.Namespace, entry.Name}] = true
			}
		}
	}
	rank := func(object relatedObject) int {
		if object.Resource == "namespaces" {
			return 0
		}
		return 1
	}
	all := slices.SortedFunc(maps.Keys(related), func(a, b relatedObject) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Group, b.Group),
			cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Name, b.Name))
	})
	wanted.Status.Related = all[:min(len(all), maxRelated)]
	return wanted
}
