package workload

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
)

// Set holds the workloads of one release, with their budgets, claims and autoscalers.
type Set struct {
	Workloads []*Workload
	Budgets   []*Budget

	namespace   string
	claims      map[namespacedName][]corev1.PersistentVolumeAccessMode
	autoscalers map[namespacedName]replicaRange
	crds        map[schema.GroupKind]*manifest.Object
	byObject    map[*manifest.Object][]*Workload
	pods        index[*Workload]
	budgets     index[*Budget]
}

type namespacedName struct{ namespace, name string }

type replicaRange struct{ minimum, maximum int }

// Read finds the workloads among objects, and fails if one is malformed. Objects without a namespace are in the given
// one. The CRDs among objects, and then those among elsewhere, tell which custom resources have a scale subresource.
func Read(objects []*manifest.Object, namespace string, elsewhere ...*manifest.Object) (*Set, error) {
	s, unreadable := ReadAll(objects, namespace, elsewhere...)
	for _, o := range objects {
		if unreadable[o] != nil {
			return nil, fmt.Errorf("%s in %s: %w", o.ID(), o.Source, unreadable[o])
		}
	}
	return s, nil
}

// ReadAll is like [Read], but leaves out malformed objects and returns the error for each.
func ReadAll(objects []*manifest.Object, namespace string, elsewhere ...*manifest.Object) (s *Set, unreadable map[*manifest.Object]error) {
	s = &Set{
		namespace:   cmp.Or(namespace, corev1.NamespaceDefault),
		claims:      map[namespacedName][]corev1.PersistentVolumeAccessMode{},
		autoscalers: map[namespacedName]replicaRange{},
		crds:        map[schema.GroupKind]*manifest.Object{},
		byObject:    map[*manifest.Object][]*Workload{},
		pods:        index[*Workload]{},
		budgets:     index[*Budget]{},
	}
	for _, o := range slices.Concat(objects, elsewhere) {
		if o.ID().GroupKind() == kinds.CRD && s.crds[kinds.DefinedBy(o)] == nil {
			s.crds[kinds.DefinedBy(o)] = o
		}
	}
	for _, o := range objects {
		s.addIfAutoscaler(o)
	}
	unreadable = map[*manifest.Object]error{}
	for _, o := range objects {
		if err := s.add(o); err != nil {
			unreadable[o] = err
		}
	}
	s.indexBudgets(0) // This needs all the workloads, to know which labels are rare.
	return s, unreadable
}

func (s *Set) indexBudgets(from int) {
	for i, budget := range s.Budgets[from:] {
		s.budgets.add(from+i, budget, s.pods.keysForSelector(budget.Namespace, budget.selector))
	}
}

// Add reads one more workload, budget or claim.
func (s *Set) Add(o *manifest.Object) error {
	indexed := len(s.Budgets)
	if err := s.add(o); err != nil {
		return fmt.Errorf("%s in %s: %w", o.ID(), o.Source, err)
	}
	s.indexBudgets(indexed)
	return nil
}

func (s *Set) addIfAutoscaler(o *manifest.Object) {
	switch o.GroupVersionKind().GroupKind().String() {
	case "HorizontalPodAutoscaler.autoscaling":
		s.addAutoscaler(o, "minReplicas", "maxReplicas")
	case "ScaledObject.keda.sh":
		s.addAutoscaler(o, "minReplicaCount", "maxReplicaCount")
	}
}

func (s *Set) add(o *manifest.Object) error {
	namespace := cmp.Or(o.GetNamespace(), s.namespace)
	switch o.GroupVersionKind().GroupKind().String() {
	case "PodDisruptionBudget.policy":
		budget, err := newBudget(o, namespace)
		if err == nil {
			s.Budgets = append(s.Budgets, budget)
		}
		return err
	case "PersistentVolumeClaim":
		var spec corev1.PersistentVolumeClaimSpec
		err := decodeKeys(o.Field("spec"), &spec, "accessModes")
		s.claims[namespacedName{namespace, o.GetName()}] = spec.AccessModes
		return err
	}
	workloads, err := s.read(o)
	if err != nil || len(workloads) == 0 {
		return err
	}
	s.byObject[o] = workloads
	for _, w := range workloads {
		s.applyAutoscaler(w)
		s.pods.add(len(s.Workloads), w, indexKeysOf(w))
		s.Workloads = append(s.Workloads, w)
	}
	return nil
}

func (s *Set) read(o *manifest.Object) ([]*Workload, error) {
	template, builtIn := TemplatePath(o)
	if !builtIn {
		return s.readCustom(o)
	}
	w, err := newWorkload(o, template, cmp.Or(o.GetNamespace(), s.namespace))
	return []*Workload{w}, err
}

// Of returns the workloads of an object: none, one, or one for each shard.
func (s *Set) Of(o *manifest.Object) []*Workload { return s.byObject[o] }

func (s *Set) addAutoscaler(o *manifest.Object, minField, maxField string) {
	const kedaDefaultMax = 100
	minimum, _ := o.Field("spec", minField).(int64)
	maximum, _ := o.Field("spec", maxField).(int64)
	target := cmp.Or(o.Text("spec", "scaleTargetRef", "kind"), "Deployment") + "/" + o.Text("spec", "scaleTargetRef", "name")
	s.autoscalers[namespacedName{cmp.Or(o.GetNamespace(), s.namespace), target}] = replicaRange{max(int(minimum), 1), cmp.Or(int(maximum), kedaDefaultMax)}
}

// applyAutoscaler sets the replica counts from the workload's autoscaler, if it has one. An autoscaler ignores a
// workload with zero replicas. For a sharded Prometheus, it scales the shards and not the replicas.
func (s *Set) applyAutoscaler(w *Workload) {
	if kind, _ := prometheusKindOf(w.ID().GroupKind()); kind.sharded {
		return
	}
	if scale, found := s.autoscalers[namespacedName{w.Namespace, w.ID().String()}]; found && w.Replicas > 0 {
		w.Replicas, w.MaxReplicas = scale.minimum, scale.maximum
		w.Autoscaled = true
	}
}

// Refresh reads a workload and its other shards again after its object has been edited.
func (s *Set) Refresh(w *Workload) error {
	fresh, err := s.read(w.Object)
	if err != nil {
		return err
	}
	for i, shard := range s.Of(w.Object) {
		if !maps.Equal(shard.Pod.Labels, fresh[i].Pod.Labels) {
			s.pods.add(slices.Index(s.Workloads, shard), shard, indexKeysOf(fresh[i]))
		}
		*shard = *fresh[i]
		s.applyAutoscaler(shard)
	}
	return nil
}

// CountExcluded counts the pods, in all shards of w's object, that w's required anti-affinity keeps in separate
// domains.
func (s *Set) CountExcluded(w *Workload, domain Domain) (pods int) {
	for _, shard := range s.Of(w.Object) {
		if w.Excludes(shard, domain) {
			pods += shard.Replicas
		}
	}
	return pods
}

// Shareable reports whether pods on different nodes can mount one of w's claims. known is false if the claim is not in
// the set.
func (s *Set) Shareable(w *Workload, claim string) (shareable, known bool) {
	modes := s.claims[namespacedName{w.Namespace, claim}]
	return slices.Contains(modes, corev1.ReadWriteMany) || slices.Contains(modes, corev1.ReadOnlyMany), len(modes) > 0
}

// BudgetsOf returns the budgets that select w's pods.
func (s *Set) BudgetsOf(w *Workload) []*Budget {
	return slices.DeleteFunc(s.budgets.find(indexKeysOf(w)), func(budget *Budget) bool { return !budget.Covers(w) })
}

// CoveredBy returns the long-running workloads whose pods a budget selects.
func (s *Set) CoveredBy(budget *Budget) []*Workload {
	var covered []*Workload
	for _, w := range s.pods.find(s.pods.keysForSelector(budget.Namespace, budget.selector)) {
		if budget.Covers(w) && w.Replicas > 0 && !w.IsHook() && (w.Replicated() || w.Is("DaemonSet")) {
			covered = append(covered, w)
		}
	}
	return covered
}
