package workload

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// Testing every selector against every workload would take quadratic time. So each workload is indexed under all the
// keys that its pods have, and each selector under the rarest keys that it requires. An index only narrows the search,
// so callers still test the selector.

// indexKey is a namespace, a label's key in a namespace, or a label's key and value in a namespace. The empty namespace
// stands for all namespaces.
type indexKey struct {
	namespace, key, value string
	hasValue              bool
}

func indexKeysOf(w *Workload) []indexKey {
	var keys []indexKey
	for _, namespace := range []string{w.Namespace, ""} {
		keys = append(keys, indexKey{namespace: namespace})
		for key, value := range w.Pod.Labels {
			keys = append(keys, indexKey{namespace: namespace, key: key}, indexKey{namespace, key, value, true})
		}
	}
	return keys
}

type index[T any] map[indexKey][]ranked[T]

// ranked is an item with its position in the manifests, so that results can be returned in that order.
type ranked[T any] struct {
	rank int
	item T
}

func (x index[T]) add(rank int, item T, keys []indexKey) {
	for _, m := range keys {
		x[m] = append(x[m], ranked[T]{rank, item})
	}
}

// find returns a new list of the items under any of the keys.
func (x index[T]) find(keys []indexKey) []T { return inOrder(x.entries(keys)) }

func (x index[T]) entries(keys []indexKey) (found []ranked[T]) {
	for _, m := range keys {
		found = append(found, x[m]...)
	}
	return found
}

func inOrder[T any](found []ranked[T]) []T {
	slices.SortFunc(found, func(a, b ranked[T]) int { return cmp.Compare(a.rank, b.rank) })
	items := make([]T, 0, len(found))
	for _, one := range slices.CompactFunc(found, func(a, b ranked[T]) bool { return a.rank == b.rank }) {
		items = append(items, one.item)
	}
	return items
}

// keysForSelector returns the rarest keys of which every pod that matches the selector has at least one.
func (x index[T]) keysForSelector(namespace string, selector labels.Selector) []indexKey {
	requirements, selectsAny := selector.Requirements()
	if !selectsAny {
		return nil
	}
	best := []indexKey{{namespace: namespace}}
	for _, requirement := range requirements {
		var keys []indexKey
		switch requirement.Operator() {
		case selection.Equals, selection.In:
			for _, value := range requirement.ValuesUnsorted() {
				keys = append(keys, indexKey{namespace, requirement.Key(), value, true})
			}
		case selection.Exists:
			keys = []indexKey{{namespace: namespace, key: requirement.Key()}}
		default:
			continue
		}
		if x.count(keys) <= x.count(best) {
			best = keys
		}
	}
	return best
}

func (x index[T]) count(keys []indexKey) (total int) {
	for _, m := range keys {
		total += len(x[m])
	}
	return total
}

// AntiAffinityNeighbors returns a function that lists the workloads which may exclude a given workload by required
// anti-affinity, or be excluded by it. The function is valid until the set changes.
func (s *Set) AntiAffinityNeighbors() func(*Workload) []*Workload {
	byAntiAffinity := index[*Workload]{}
	for i, w := range s.Workloads {
		byAntiAffinity.add(i, w, s.antiAffinityKeys(w))
	}
	return func(w *Workload) []*Workload {
		return inOrder(append(s.pods.entries(s.antiAffinityKeys(w)), byAntiAffinity.entries(indexKeysOf(w))...))
	}
}

func (s *Set) antiAffinityKeys(w *Workload) (keys []indexKey) {
	for _, term := range w.AntiAffinity().RequiredDuringSchedulingIgnoredDuringExecution {
		if selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector); err == nil {
			keys = append(keys, s.pods.keysForSelector(onlyNamespace(w, term), selector)...)
		}
	}
	return keys
}

// onlyNamespace returns the workload's namespace, or "" if the term may select pods in other namespaces.
func onlyNamespace(w *Workload, term corev1.PodAffinityTerm) string {
	if term.NamespaceSelector != nil || slices.ContainsFunc(term.Namespaces, func(name string) bool { return name != w.Namespace }) {
		return ""
	}
	return w.Namespace
}
