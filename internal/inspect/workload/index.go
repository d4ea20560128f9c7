package workload

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// Trying each selector on each workload takes quadratic time. So workloads are filed under all of their marks, and
// selectors under the rarest that they need. An index only narrows the search: its callers still try the selector.

// mark is something that pods have: a namespace, in that a label's key, and for that a value. The empty namespace
// stands for any.
type mark struct {
	namespace, key, value string
	hasValue              bool
}

func marksOf(w *Workload) []mark {
	var marks []mark
	for _, namespace := range []string{w.Namespace, ""} {
		marks = append(marks, mark{namespace: namespace})
		for key, value := range w.Pod.Labels {
			marks = append(marks, mark{namespace: namespace, key: key}, mark{namespace, key, value, true})
		}
	}
	return marks
}

type index[T any] map[mark][]ranked[T]

// ranked keeps results in the order of the manifests.
type ranked[T any] struct {
	rank int
	item T
}

func (x index[T]) file(rank int, item T, marks []mark) {
	for _, m := range marks {
		x[m] = append(x[m], ranked[T]{rank, item})
	}
}

// under returns a new list of what is filed under any of the marks.
func (x index[T]) under(marks []mark) []T { return inOrder(x.filed(marks)) }

func (x index[T]) filed(marks []mark) (found []ranked[T]) {
	for _, m := range marks {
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

// narrowest returns marks of which each pod that the selector matches has one, and few others do.
func (x index[T]) narrowest(namespace string, selector labels.Selector) []mark {
	requirements, selectsAny := selector.Requirements()
	if !selectsAny {
		return nil
	}
	best := []mark{{namespace: namespace}}
	for _, requirement := range requirements {
		var marks []mark
		switch requirement.Operator() {
		case selection.Equals, selection.In:
			for _, value := range requirement.ValuesUnsorted() {
				marks = append(marks, mark{namespace, requirement.Key(), value, true})
			}
		case selection.Exists:
			marks = []mark{{namespace: namespace, key: requirement.Key()}}
		default:
			continue
		}
		if x.count(marks) <= x.count(best) {
			best = marks
		}
	}
	return best
}

func (x index[T]) count(marks []mark) (total int) {
	for _, m := range marks {
		total += len(x[m])
	}
	return total
}

// Repulsions returns a function that lists the workloads which may keep one out by required anti-affinity, or be kept
// out by it. It holds until the set changes.
func (s *Set) Repulsions() func(*Workload) []*Workload {
	repelling := index[*Workload]{}
	for i, w := range s.Workloads {
		repelling.file(i, w, s.repelledMarks(w))
	}
	return func(w *Workload) []*Workload {
		return inOrder(append(s.pods.filed(s.repelledMarks(w)), repelling.filed(marksOf(w))...))
	}
}

func (s *Set) repelledMarks(w *Workload) (marks []mark) {
	for _, term := range w.AntiAffinity().RequiredDuringSchedulingIgnoredDuringExecution {
		if selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector); err == nil {
			marks = append(marks, s.pods.narrowest(onlyNamespace(w, term), selector)...)
		}
	}
	return marks
}

// onlyNamespace is empty for a term that may reach beyond its own.
func onlyNamespace(w *Workload, term corev1.PodAffinityTerm) string {
	if term.NamespaceSelector != nil || slices.ContainsFunc(term.Namespaces, func(name string) bool { return name != w.Namespace }) {
		return ""
	}
	return w.Namespace
}
