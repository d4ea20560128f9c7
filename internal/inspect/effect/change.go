package effect

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/topoform/topoform/internal/inspect/podspec"
	"github.com/topoform/topoform/internal/inspect/workload"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/topology"
)

// Change is a release before and after a change. The objects may be rendered, saved or live, and are never modified.
type Change struct {
	Before, After []*manifest.Object
	// Namespace is the namespace of the objects that have none.
	Namespace string
	// Facts describe the cluster after the change. If they are nil, no effect that depends on nodes is reported.
	Facts *topology.Facts
	// Offline is set if the objects are not exactly what an apply would send. A checksum may then be masked, as in a
	// golden file, or may not cover the values of Secrets.
	Offline bool
}

// objectPair is one object before and after the change. before is nil if it is created, and after if it is removed.
type objectPair struct {
	// id always has a namespace, even for a cluster-scoped kind.
	id            manifest.ID
	before, after *manifest.Object
}

// displayID is the ID as a diff prints it.
func (p objectPair) displayID() manifest.ID { return cmp.Or(p.after, p.before).ID() }

func (p objectPair) changed() bool {
	return p.before == nil || p.after == nil || p.before != p.after && !reflect.DeepEqual(p.before.Object, p.after.Object)
}

// objectPairs holds the objects of a change, except hooks, which are short-lived.
type objectPairs struct {
	byID      map[manifest.ID]objectPair
	namespace string
}

func (c Change) pairs() objectPairs {
	all := objectPairs{map[manifest.ID]objectPair{}, cmp.Or(c.Namespace, corev1.NamespaceDefault)}
	for i, o := range slices.Concat(c.Before, c.After) {
		if o.IsHook() {
			continue
		}
		p := all.find(o.ID())
		if i < len(c.Before) {
			p.before = o
		} else {
			p.after = o
		}
		all.byID[p.id] = p
	}
	return all
}

func (all objectPairs) find(id manifest.ID) objectPair {
	id.Namespace = cmp.Or(id.Namespace, all.namespace)
	p := all.byID[id]
	p.id = id
	return p
}

func (all objectPairs) sorted() []objectPair {
	return slices.SortedFunc(maps.Values(all.byID), func(a, b objectPair) int { return a.id.Compare(b.id) })
}

// workloadChange is a workload that exists after the change, with its pod templates.
type workloadChange struct {
	objectPair
	*workload.Workload

	// oldTemplate is nil for a new workload.
	oldTemplate, template *corev1.PodTemplateSpec
	// differences names the parts of the pod template that change.
	differences []string
}

// workloadChanges reads the workloads that pick selects. A malformed one is left out, since the apiserver reports it.
func (all objectPairs) workloadChanges(pick func(objectPair) bool) []workloadChange {
	var objects []*manifest.Object
	for _, p := range all.sorted() {
		if p.after == nil {
			continue
		}
		_, runsPods := workload.TemplatePath(p.after)
		isAutoscaler := p.id.Kind == "HorizontalPodAutoscaler" || p.id.Kind == "ScaledObject"
		if isAutoscaler || runsPods && pick(p) {
			objects = append(objects, p.after)
		}
	}
	set, _ := workload.ReadAll(objects, all.namespace)
	var changes []workloadChange
	for _, w := range set.Workloads {
		change := workloadChange{objectPair: all.find(w.ID()), Workload: w, template: podspec.Of(w.Object)}
		if change.template == nil {
			continue
		}
		change.oldTemplate = change.template
		if change.before != change.after {
			change.oldTemplate = podspec.Of(change.before)
		}
		if change.oldTemplate != nil && change.oldTemplate != change.template {
			change.differences = podspec.Differences(change.oldTemplate, change.template)
		}
		// Prefer the live count to the autoscaler's minimum.
		if replicas, isSet := w.Field("spec", "replicas").(int64); isSet && w.Autoscaled && w.GetUID() != "" {
			w.Replicas = int(replicas)
		}
		changes = append(changes, change)
	}
	return changes
}

// references lists the objects that the pods refer to, except through volumes that a claim template overrides.
func (w workloadChange) references() []podspec.Reference {
	pod, own := w.template.Spec, w.Volumes()
	pod.Volumes = slices.DeleteFunc(slices.Clone(pod.Volumes), func(v corev1.Volume) bool {
		return !slices.ContainsFunc(own, func(kept corev1.Volume) bool { return kept.Name == v.Name })
	})
	return podspec.References(&pod, w.Namespace)
}

// intField reads an integer field, which may be absent.
func intField(o *manifest.Object, fallback int, path ...string) int {
	if value, set := o.Field(path...).(int64); set {
		return int(value)
	}
	return fallback
}
