package release

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/inspect/effect"
	"github.com/topoform/topoform/internal/kube/apierr"
	"github.com/topoform/topoform/manifest"
)

const (
	// maxPodCheckRequests bounds the check's concurrent requests.
	maxPodCheckRequests = 16
	nodePageSize        = 500
)

// clusterState holds what the pod check has read from the cluster.
type clusterState struct {
	// nodes is the first page of nodes. allNodes reads the whole list when it is first called.
	nodes    corev1.NodeList
	allNodes func() []corev1.Node
	// quotas have the limits that the plan gives them.
	quotas []corev1.ResourceQuota
	// labels maps each namespace of the pods to its labels.
	labels map[string]map[string]string
	// absent holds the objects that are known not to exist.
	absent   map[manifest.ID]bool
	failures failedRequests

	mu sync.Mutex
}

func (s *clusterState) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func namespaceID(name string) manifest.ID { return manifest.ID{Kind: "Namespace", Name: name} }

// readClusterState sends its requests concurrently. An object that cannot be read is treated as unknown, not as absent.
func (c podCheck) readClusterState(ctx context.Context, all []effect.Pods) *clusterState {
	state := &clusterState{labels: map[string]map[string]string{}, absent: map[manifest.ID]bool{}}
	core, group := c.Cluster.Typed.CoreV1(), parallel.NewGroup(maxPodCheckRequests)
	listNodes := func(limit int64) corev1.NodeList {
		list, err := core.Nodes().List(ctx, metav1.ListOptions{Limit: limit})
		if err != nil {
			state.failures.add("list nodes", err)
			return corev1.NodeList{}
		}
		return *list
	}
	state.allNodes = sync.OnceValue(func() []corev1.Node { return listNodes(0).Items })
	start := func(work func()) {
		group.Go(func() error {
			work()
			return nil
		})
	}
	start(func() { state.nodes = listNodes(nodePageSize) })

	namespaces, names := sets.New[string](), map[manifest.ID][]string{}
	for _, pods := range all {
		namespaces.Insert(pods.Pod.Namespace)
		for _, id := range c.requiredObjects(pods) {
			scope := manifest.ID{Group: id.Group, Kind: id.Kind, Namespace: id.Namespace}
			names[scope] = append(names[scope], id.Name)
		}
	}
	for namespace := range namespaces {
		start(func() { c.readNamespace(ctx, namespace, state) })
		start(func() {
			list, err := core.ResourceQuotas(namespace).List(ctx, metav1.ListOptions{})
			state.failures.add("list resourcequotas", err)
			if err == nil {
				state.update(func() { state.quotas = append(state.quotas, list.Items...) })
			}
		})
	}
	for scope, wanted := range names {
		start(func() {
			for _, name := range c.findAbsent(ctx, scope, sets.New(wanted...), &state.failures) {
				id := scope
				id.Name = name
				state.update(func() { state.absent[id] = true })
			}
		})
	}
	state.failures.add("check pods", group.Wait())
	state.quotas = c.plannedQuotas(state.quotas)
	return state
}

// readNamespace does not report a failure, because the dry run of a pod reveals most of what the namespace enforces.
func (c podCheck) readNamespace(ctx context.Context, name string, state *clusterState) {
	live, err := c.Cluster.Typed.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	state.update(func() {
		state.absent[namespaceID(name)] = apierrors.IsNotFound(err)
		if err == nil {
			state.labels[name] = live.Labels
		}
	})
}

// findAbsent returns those of names that do not exist, for the kind and namespace of scope. It reads only metadata, and
// so never a Secret's data.
func (c podCheck) findAbsent(ctx context.Context, scope manifest.ID, names sets.Set[string], failed *failedRequests) []string {
	resource, served := c.api.Resource(scope.GroupKind().WithVersion(""))
	if !served {
		return nil
	}
	client := c.Cluster.Metadata.Resource(resource.GroupVersionResource).Namespace(scope.Namespace)
	if names.Len() > 1 {
		if list, err := client.List(ctx, metav1.ListOptions{}); err == nil {
			for _, live := range list.Items {
				names.Delete(live.Name)
			}
			return names.UnsortedList()
		}
	}
	// A user who may not list these objects may still be allowed to get them.
	var absent []string
	for name := range names {
		_, err := client.Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			absent = append(absent, name)
		}
		failed.add("get "+resource.Resource, cluster.IgnoreNotFound(err))
	}
	return absent
}

// plannedQuotas returns the quotas with the limits that the plan gives them.
func (c podCheck) plannedQuotas(live []corev1.ResourceQuota) []corev1.ResourceQuota {
	quotas := slices.Clone(live)
	for _, change := range c.changes {
		if change.Group != "" || change.Kind != "ResourceQuota" || change.After == nil || change.Action == apply.Prune {
			continue
		}
		planned, err := manifest.As[corev1.ResourceQuota](change.After)
		if err != nil {
			continue
		}
		i := slices.IndexFunc(quotas, func(q corev1.ResourceQuota) bool { return q.Namespace == change.Namespace && q.Name == change.Name })
		if i < 0 {
			quotas = append(quotas, *planned) // A new quota has no usage yet, so a shortage may go unreported.
		} else {
			quotas[i].Spec = planned.Spec
		}
	}
	return quotas
}

// failedRequests collects the requests that have failed. It is safe for concurrent use.
type failedRequests struct {
	mu     sync.Mutex
	causes map[string]error
}

func (f *failedRequests) add(request string, err error) {
	if err == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.causes == nil {
		f.causes = map[string]error{}
	}
	f.causes[request] = err
}

// notes returns one line for all missing permissions together, and one for each other failure.
func (f *failedRequests) notes() []string {
	const lead = "new pods were not checked in full: "
	var denied, notes []string
	for _, request := range sets.List(sets.KeySet(f.causes)) {
		if err := f.causes[request]; apierr.Classify(err) == apierr.Unauthorized {
			denied = append(denied, request)
		} else {
			notes = append(notes, fmt.Sprintf("%scould not %s: %v", lead, request, err))
		}
	}
	if len(denied) > 0 {
		notes = append(notes, lead+"that needs permission to "+strings.Join(denied, ", "))
	}
	return notes
}
