package operator

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/topology"
)

// maxRelated keeps a ClusterOperator small. Namespaces come first, and must-gather takes them whole.
const maxRelated = 500

func clusterOperatorKind() schema.GroupVersionKind { return topology.OpenShiftKind("ClusterOperator") }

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
	for key, m := range l.crew {
		report := m.latest.Load()
		if report.inventory == nil && l.state.Releases[key].Revision != 0 {
			return wanted // After a restart the list that is there is better than a part of it.
		}
		related[relatedObject{Resource: "namespaces", Name: m.given.spec.Namespace}] = true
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

// mirror keeps a ClusterOperator equal to the operator's status, where that API exists.
type mirror struct {
	client *cluster.Client
	// changed rings when the object does. written is what it is known to hold.
	changed bell
	written *clusterOperator
	watches watches[string]
}

func newMirror(client *cluster.Client) *mirror {
	return &mirror{client: client, changed: newBell(), watches: watches[string]{}}
}

func (m *mirror) read(ctx context.Context, api *cluster.API, name string) (status, error) {
	resource, served := api.Resource(clusterOperatorKind())
	if !served || name == "" {
		return status{}, nil
	}
	live, err := m.client.Dynamic.Resource(resource.GroupVersionResource).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return status{}, nil
	} else if err != nil {
		return status{}, fmt.Errorf("ClusterOperator/%s: %w", name, err)
	}
	found, err := manifest.As[clusterOperator](manifest.New(live.Object))
	ours := slices.DeleteFunc(found.Status.Conditions, func(c metav1.Condition) bool {
		return !slices.Contains([]string{available, progressing, degraded, upgradeable}, c.Type) || c.Status == metav1.ConditionUnknown
	})
	return status{Conditions: ours, Versions: found.Status.Versions}, err
}

// write sends no request if the object is as wanted. Its watch lasts until lifetime ends.
func (m *mirror) write(ctx, lifetime context.Context, api *cluster.API, wanted *clusterOperator) error {
	resource, served := api.Resource(clusterOperatorKind())
	if !served || wanted == nil {
		m.watches.keep(lifetime, nil, nil)
		return nil
	}
	m.watches.keep(lifetime, map[string]bool{wanted.Name: true}, func(ctx context.Context, name string) {
		follow(ctx, "the ClusterOperator", m.client.Metadata.Resource(resource.GroupVersionResource), named(name), ringing(m.changed))
	})
	if reflect.DeepEqual(wanted, m.written) {
		return nil
	}

	client := m.client.Dynamic.Resource(resource.GroupVersionResource)
	live, err := client.Get(ctx, wanted.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		live = &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{}}}
		live.SetGroupVersionKind(clusterOperatorKind())
		live.SetName(wanted.Name)
		live, err = client.Apply(ctx, wanted.Name, live, metav1.ApplyOptions{FieldManager: fieldManager})
	}
	changed := false
	if err == nil {
		changed, err = wanted.layOver(live)
	}
	if changed {
		_, err = client.UpdateStatus(ctx, live, metav1.UpdateOptions{FieldManager: fieldManager})
	}
	if err != nil {
		return fmt.Errorf("ClusterOperator/%s: %w", wanted.Name, err)
	}
	m.written = wanted
	return nil
}

// layOver leaves the conditions of others in place.
func (c *clusterOperator) layOver(live *unstructured.Unstructured) (changed bool, err error) {
	found, err := manifest.As[clusterOperator](manifest.New(live.Object))
	if err != nil {
		return false, err
	}
	next := found.Status
	next.Conditions, next.Versions = slices.Clone(next.Conditions), c.Status.Versions
	for _, condition := range c.Status.Conditions {
		meta.SetStatusCondition(&next.Conditions, condition)
	}
	if c.Status.Related != nil {
		next.Related = c.Status.Related
	}
	if equality.Semantic.DeepEqual(next, found.Status) {
		return false, nil
	}
	live.Object["status"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(&next)
	return err == nil, err
}
