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

// Change is a release in two states. The objects may be rendered, saved or live ones, and are only read.
type Change struct {
	Before, After []*manifest.Object
	// Namespace is that of objects which name none.
	Namespace string
	// Facts describe the cluster once the change is made. Without them, nothing is said that depends on its nodes.
	Facts *topology.Facts
	// Offline is set where the objects are not what an apply would send: a checksum may be masked, as in a golden
	// file, or lack the values of Secrets.
	Offline bool
}

// pair is one object in both states. It is nil in a state that lacks it.
type pair struct {
	// id has the namespace spelt out, whatever the kind's scope.
	id            manifest.ID
	before, after *manifest.Object
}

// shown is the ID as a diff prints it.
func (p pair) shown() manifest.ID { return cmp.Or(p.after, p.before).ID() }

func (p pair) changed() bool {
	return p.before == nil || p.after == nil || p.before != p.after && !reflect.DeepEqual(p.before.Object, p.after.Object)
}

// pairs holds a change's objects, but for hooks, which come and go.
type pairs struct {
	byID      map[manifest.ID]pair
	namespace string
}

func (c Change) pairs() pairs {
	all := pairs{map[manifest.ID]pair{}, cmp.Or(c.Namespace, corev1.NamespaceDefault)}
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

func (all pairs) find(id manifest.ID) pair {
	id.Namespace = cmp.Or(id.Namespace, all.namespace)
	p := all.byID[id]
	p.id = id
	return p
}

func (all pairs) sorted() []pair {
	return slices.SortedFunc(maps.Values(all.byID), func(a, b pair) int { return a.id.Compare(b.id) })
}

// subject is a workload that is there after the change.
type subject struct {
	pair
	*workload.Workload

	// old is nil for a new workload.
	old, template *corev1.PodTemplateSpec
	// differences names what changes in the template.
	differences []string
}

// subjects reads the workloads that pick selects. One that is malformed is the apiserver's to refuse, and is left out.
func (all pairs) subjects(pick func(pair) bool) []subject {
	var objects []*manifest.Object
	for _, p := range all.sorted() {
		if p.after == nil {
			continue
		}
		_, runsPods := workload.TemplatePath(p.after)
		if p.id.Kind == "HorizontalPodAutoscaler" || p.id.Kind == "ScaledObject" || runsPods && pick(p) {
			objects = append(objects, p.after)
		}
	}
	var subjects []subject
	for _, w := range readWorkloads(objects, all.namespace) {
		s := subject{pair: all.find(w.ID()), Workload: w, template: podspec.Of(w.Object)}
		if s.template == nil {
			continue
		}
		if s.old = podspec.Of(s.before); s.old != nil {
			s.differences = podspec.Differences(s.old, s.template)
		}
		// An autoscaler's minimum says less than a live count.
		if replicas, set := w.Field("spec", "replicas").(int64); set && w.Autoscaled && w.GetUID() != "" {
			w.Replicas = int(replicas)
		}
		subjects = append(subjects, s)
	}
	return subjects
}

func readWorkloads(objects []*manifest.Object, namespace string) []*workload.Workload {
	set, err := workload.Read(objects, namespace)
	if err != nil {
		set, err = workload.Read(slices.DeleteFunc(objects, func(o *manifest.Object) bool {
			_, err := workload.Read([]*manifest.Object{o}, namespace)
			return err != nil
		}), namespace)
	}
	if err != nil {
		return nil
	}
	return set.Workloads
}

// references lists what the pods name, but for volumes that a claim template overrides.
func (s subject) references() []podspec.Reference {
	pod, own := s.template.Spec, s.Volumes()
	pod.Volumes = slices.DeleteFunc(slices.Clone(pod.Volumes), func(v corev1.Volume) bool {
		return !slices.ContainsFunc(own, func(kept corev1.Volume) bool { return kept.Name == v.Name })
	})
	return podspec.References(&pod, s.Namespace)
}

// number reads an integer field, which may be absent.
func number(o *manifest.Object, fallback int, path ...string) int {
	if value, set := o.Field(path...).(int64); set {
		return int(value)
	}
	return fallback
}
