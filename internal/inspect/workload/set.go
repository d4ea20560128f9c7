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

// Set is the workloads of one release, with the objects that bear on them.
type Set struct {
	Workloads []*Workload
	Budgets   []*Budget

	namespace string
	claims    map[namespaced][]corev1.PersistentVolumeAccessMode
	scalers   map[namespaced]bounds
	crds      map[schema.GroupKind]*manifest.Object
	byObject  map[*manifest.Object][]*Workload
	pods      index[*Workload]
	budgets   index[*Budget]
}

type namespaced struct{ namespace, name string }

type bounds struct{ least, most int }

// Read picks out the workloads. Objects that name no namespace are in the given one. The CRDs among the objects,
// and then those among elsewhere, tell which custom resources have a scale subresource.
func Read(objects []*manifest.Object, namespace string, elsewhere ...*manifest.Object) (*Set, error) {
	s, unread := ReadAll(objects, namespace, elsewhere...)
	for _, o := range objects {
		if unread[o] != nil {
			return nil, fmt.Errorf("%s in %s: %w", o.ID(), o.Source, unread[o])
		}
	}
	return s, nil
}

// ReadAll is [Read] that leaves out the objects which it cannot read, and says why for each.
func ReadAll(objects []*manifest.Object, namespace string, elsewhere ...*manifest.Object) (s *Set, unread map[*manifest.Object]error) {
	s = &Set{
		namespace: cmp.Or(namespace, corev1.NamespaceDefault),
		claims:    map[namespaced][]corev1.PersistentVolumeAccessMode{},
		scalers:   map[namespaced]bounds{},
		crds:      map[schema.GroupKind]*manifest.Object{},
		byObject:  map[*manifest.Object][]*Workload{},
		pods:      index[*Workload]{},
		budgets:   index[*Budget]{},
	}
	for _, o := range slices.Concat(objects, elsewhere) {
		if o.ID().GroupKind() == kinds.CRD && s.crds[kinds.DefinedBy(o)] == nil {
			s.crds[kinds.DefinedBy(o)] = o
		}
	}
	for _, o := range objects {
		s.noteScaler(o)
	}
	unread = map[*manifest.Object]error{}
	for _, o := range objects {
		if err := s.add(o); err != nil {
			unread[o] = err
		}
	}
	s.fileBudgets(0) // Only now is it known which labels are rare.
	return s, unread
}

func (s *Set) fileBudgets(from int) {
	for i, budget := range s.Budgets[from:] {
		s.budgets.file(from+i, budget, s.pods.narrowest(budget.Namespace, budget.selector))
	}
}

// Add reads one more workload, budget or claim.
func (s *Set) Add(o *manifest.Object) error {
	filed := len(s.Budgets)
	if err := s.add(o); err != nil {
		return fmt.Errorf("%s in %s: %w", o.ID(), o.Source, err)
	}
	s.fileBudgets(filed)
	return nil
}

func (s *Set) noteScaler(o *manifest.Object) {
	switch o.GroupVersionKind().GroupKind().String() {
	case "HorizontalPodAutoscaler.autoscaling":
		s.addScaler(o, "minReplicas", "maxReplicas")
	case "ScaledObject.keda.sh":
		s.addScaler(o, "minReplicaCount", "maxReplicaCount")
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
		err := decode(o.Field("spec"), &spec, "accessModes")
		s.claims[namespaced{namespace, o.GetName()}] = spec.AccessModes
		return err
	}
	workloads, err := s.read(o)
	if err != nil || len(workloads) == 0 {
		return err
	}
	s.byObject[o] = workloads
	for _, w := range workloads {
		s.autoscale(w)
		s.pods.file(len(s.Workloads), w, marksOf(w))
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

func (s *Set) addScaler(o *manifest.Object, leastField, mostField string) {
	const kedaDefaultMost = 100
	least, _ := o.Field("spec", leastField).(int64)
	most, _ := o.Field("spec", mostField).(int64)
	target := cmp.Or(o.Text("spec", "scaleTargetRef", "kind"), "Deployment") + "/" + o.Text("spec", "scaleTargetRef", "name")
	s.scalers[namespaced{cmp.Or(o.GetNamespace(), s.namespace), target}] = bounds{max(int(least), 1), cmp.Or(int(most), kedaDefaultMost)}
}

// autoscale leaves zero alone, as the autoscaler does. Of what has shards, it scales those and not the replicas.
func (s *Set) autoscale(w *Workload) {
	if kind, _ := operatedKind(w.ID().GroupKind()); kind.sharded {
		return
	}
	if scale, found := s.scalers[namespaced{w.Namespace, w.ID().String()}]; found && w.Replicas > 0 {
		w.Replicas, w.MaxReplicas, w.Autoscaled = scale.least, scale.most, true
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
			s.pods.file(slices.Index(s.Workloads, shard), shard, marksOf(fresh[i]))
		}
		*shard = *fresh[i]
		s.autoscale(shard)
	}
	return nil
}

// Repelled counts the pods of w's object, in all of its shards, that required anti-affinity gives a domain each.
func (s *Set) Repelled(w *Workload, domain Domain) (pods int) {
	for _, shard := range s.Of(w.Object) {
		if w.Repels(shard, domain) {
			pods += shard.Replicas
		}
	}
	return pods
}

// Shareable reports whether pods on different nodes can mount a claim of w's, and whether that is known.
func (s *Set) Shareable(w *Workload, claim string) (shareable, known bool) {
	modes := s.claims[namespaced{w.Namespace, claim}]
	return slices.Contains(modes, corev1.ReadWriteMany) || slices.Contains(modes, corev1.ReadOnlyMany), len(modes) > 0
}

// BudgetsOf returns the budgets that select w's pods.
func (s *Set) BudgetsOf(w *Workload) []*Budget {
	return slices.DeleteFunc(s.budgets.under(marksOf(w)), func(budget *Budget) bool { return !budget.Covers(w) })
}

// CoveredBy returns the workloads that keep pods running under a budget.
func (s *Set) CoveredBy(budget *Budget) []*Workload {
	var covered []*Workload
	for _, w := range s.pods.under(s.pods.narrowest(budget.Namespace, budget.selector)) {
		if budget.Covers(w) && w.Replicas > 0 && !w.IsHook() && (w.Replicated() || w.Is("DaemonSet")) {
			covered = append(covered, w)
		}
	}
	return covered
}
