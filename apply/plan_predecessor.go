package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/manifest"
)

// Obsolete objects are normally pruned last, once everything else is healthy. That deadlocks when an object is renamed
// and the new object (the successor) needs something that the old object (the predecessor) still holds, such as a host
// port. This file finds those predecessors and deletes them earlier.

// maxReplicasChecked limits the work for a StatefulSet with an absurd replica count.
const maxReplicasChecked = 10_000

// schedulePredecessors moves the deletion of each predecessor into the stage of its successor.
func (p planner) schedulePredecessors(ctx context.Context, d draft) (draft, error) {
	if !slices.ContainsFunc(d.obsolete, func(op operation) bool { return op.Action == Prune }) {
		return d, nil
	}
	// Unchanged objects count too, because a successor that an earlier run created may still be waiting.
	wanted := map[exclusiveResource][]operation{}
	for _, op := range d.objects {
		for use := range exclusiveResources(op.want.Object) {
			wanted[use] = append(wanted[use], op)
		}
	}
	rejected := filter(d.objects, operation.isDeferred)
	obsolete, err := collectSuccesses(ctx, d.obsolete, func(op operation) (operation, error) {
		if op.Action != Prune {
			return op, nil
		}
		for _, successor := range rejected {
			if blocker, _ := findBlocker(successor, []operation{op}); blocker != nil && p.options.Recreate.Matches(op.ID) {
				return op.scheduledBefore(successor, "which is rejected while it exists"), nil
			}
		}
		op, err := p.planPredecessor(ctx, op, wanted)
		return op, op.wrapError(err)
	})
	d.obsolete = obsolete
	return d, err
}

// planPredecessor schedules a prune earlier if the live object holds an exclusive resource that a successor wants.
func (p planner) planPredecessor(ctx context.Context, op operation, wanted map[exclusiveResource][]operation) (operation, error) {
	if len(wanted) == 0 || op.Group != "apps" && op.GroupKind() != kindPod && op.GroupKind() != kindService {
		return op, nil
	}
	live, err := p.applier.getObject(ctx, op.resource, op.ID)
	if err != nil {
		return op, cluster.IgnoreNotFound(err)
	}
	for _, use := range slices.SortedFunc(slices.Values(exclusiveResources(live).UnsortedList()), exclusiveResource.compare) {
		for _, successor := range wanted[use] {
			if isSuccessor(successor, op, use) && (use.claim == "" || p.isSingleNodeClaim(ctx, use)) {
				// A workload can be created while its predecessor exists. A Service is rejected until its address or
				// port is free.
				op.deleteAfterSuccessor = successor.isDeferred() && op.GroupKind() != kindService
				return op.scheduledBefore(successor, "which needs its "+use.String()), nil
			}
		}
	}
	return op, nil
}

// isSuccessor reports whether op newly needs the resource. An object that has shared it with the predecessor all along
// is not blocked.
func isSuccessor(op, predecessor operation, use exclusiveResource) bool {
	if op.liveMeta == nil || op.Before != nil && !exclusiveResources(op.Before).Has(use) {
		return true
	}
	// An earlier run may have created the object, and stopped before it pruned the predecessor.
	return predecessor.previous.Hash == "" && !op.liveMeta.CreationTimestamp.Before(&predecessor.liveMeta.CreationTimestamp)
}

func (op operation) scheduledBefore(successor operation, reason string) operation {
	op.stage = successor.stage
	op.Note = fmt.Sprintf("ahead of %s, %s", successor.ID, reason)
	return op
}

// exclusiveResource is something that only one object can use at a time: a port, a cluster IP or a volume claim.
type exclusiveResource struct {
	description      string
	namespace, claim string
}

func (u exclusiveResource) String() string { return u.description }

func (u exclusiveResource) compare(other exclusiveResource) int {
	return cmp.Compare(u.description, other.description)
}

func exclusiveResources(object *manifest.Object) sets.Set[exclusiveResource] {
	uses := sets.New[exclusiveResource]()
	useNodePort := func(port any) { // A node port is allocated for all protocols at once.
		if number, _ := port.(int64); number > 0 {
			uses.Insert(exclusiveResource{description: fmt.Sprint("node port ", number)})
		}
	}
	useHostPort := func(port map[string]any, key string) {
		if number, _ := port[key].(int64); number > 0 {
			protocol, _ := port["protocol"].(string)
			uses.Insert(exclusiveResource{description: fmt.Sprintf("host port %d/%s", number, cmp.Or(protocol, "TCP"))})
		}
	}
	useClaim := func(name string) {
		uses.Insert(exclusiveResource{description: "claim " + name, namespace: object.GetNamespace(), claim: name})
	}
	if object.ID().GroupKind() == kindService {
		if address := object.Text("spec", "clusterIP"); address != "" && address != corev1.ClusterIPNone {
			uses.Insert(exclusiveResource{description: "address " + address})
		}
		for _, port := range untyped.List(object.Field("spec", "ports")) {
			useNodePort(untyped.Map(port)["nodePort"])
		}
		useNodePort(object.Field("spec", "healthCheckNodePort"))
	}
	if object.ID().Group == "batch" { // A Job only holds its resources for a while.
		return uses
	}

	spec, hostPort := podSpec(object), "hostPort"
	if spec["hostNetwork"] == true {
		hostPort = "containerPort"
	}
	for _, container := range slices.Concat(untyped.List(spec["initContainers"]), untyped.List(spec["containers"])) {
		for _, port := range untyped.List(untyped.Map(container)["ports"]) {
			useHostPort(untyped.Map(port), hostPort)
		}
	}
	for _, volume := range untyped.List(spec["volumes"]) {
		if name, _ := untyped.Map(untyped.Map(volume)["persistentVolumeClaim"])["claimName"].(string); name != "" {
			useClaim(name)
		}
	}
	for _, name := range claimsOfReplicas(object) {
		useClaim(name)
	}
	return uses
}

// claimsOfReplicas returns the names of the claims that a StatefulSet creates from its volumeClaimTemplates.
func claimsOfReplicas(set *manifest.Object) []string {
	first, _ := set.Field("spec", "ordinals", "start").(int64)
	replicas, given := set.Field("spec", "replicas").(int64)
	if !given {
		replicas = 1
	}
	var names []string
	for _, template := range untyped.List(set.Field("spec", "volumeClaimTemplates")) {
		for i := range min(replicas, maxReplicasChecked) {
			names = append(names, fmt.Sprintf("%v-%s-%d", untyped.Map(untyped.Map(template)["metadata"])["name"], set.GetName(), first+i))
		}
	}
	return names
}

// isSingleNodeClaim reports whether pods on two nodes cannot share the claim. It returns false if the claim cannot be
// read, because an early delete causes an outage and needs proof.
func (p planner) isSingleNodeClaim(ctx context.Context, use exclusiveResource) bool {
	claims, _ := p.listClaims(ctx, use.namespace)
	return slices.ContainsFunc(claims, func(claim corev1.PersistentVolumeClaim) bool {
		modes := claim.Spec.AccessModes
		return claim.Name == use.claim && !slices.Contains(modes, corev1.ReadWriteMany) && !slices.Contains(modes, corev1.ReadOnlyMany)
	})
}
