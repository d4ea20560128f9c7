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

// What has left the chart is pruned last, once all else is healthy. But a renamed object may need something that
// only one can have, and would then wait for its predecessor for ever.

// maxContestedReplicas bounds the work for a count of replicas that no cluster could run.
const maxContestedReplicas = 10_000

// removePredecessorsFirst moves such prunes ahead of their successors.
func (p planner) removePredecessorsFirst(ctx context.Context, d draft) (draft, error) {
	if !slices.ContainsFunc(d.leaving, func(op operation) bool { return op.Action == Prune }) {
		return d, nil
	}
	// A successor that an earlier run has created is still waiting, so unchanged objects count too.
	wanted := map[exclusiveUse][]operation{}
	for _, op := range d.objects {
		for use := range exclusiveUses(op.want.Object) {
			wanted[use] = append(wanted[use], op)
		}
	}
	refused := filter(d.objects, operation.isOpen)
	leaving, err := collect(ctx, d.leaving, func(op operation) (operation, error) {
		if op.Action != Prune {
			return op, nil
		}
		for _, successor := range refused {
			if obstacle, _ := obstacleTo(successor, []operation{op}); obstacle != nil && p.options.Recreate.Matches(op.ID) {
				return op.before(successor, "which is refused while it exists"), nil
			}
		}
		op, err := p.planPredecessor(ctx, op, wanted)
		return op, op.failure(err)
	})
	d.leaving = leaving
	return d, err
}

func (p planner) planPredecessor(ctx context.Context, op operation, wanted map[exclusiveUse][]operation) (operation, error) {
	if len(wanted) == 0 || op.Group != "apps" && op.GroupKind() != kindPod && op.GroupKind() != kindService {
		return op, nil
	}
	live, err := p.applier.get(ctx, op.resource, op.ID)
	if err != nil {
		return op, cluster.IgnoreNotFound(err)
	}
	for _, use := range slices.SortedFunc(slices.Values(exclusiveUses(live).UnsortedList()), exclusiveUse.compare) {
		for _, successor := range wanted[use] {
			if isSuccessor(successor, op, use) && (use.claim == "" || p.mountsOnce(ctx, use)) {
				// A workload can be written beside its predecessor, which a Service cannot.
				op.outlastsStage = successor.isOpen() && op.GroupKind() != kindService
				return op.before(successor, "which needs its "+use.String()), nil
			}
		}
	}
	return op, nil
}

// isSuccessor tells an object that comes to need something from one that has run beside the predecessor all along.
func isSuccessor(op, predecessor operation, use exclusiveUse) bool {
	if op.meta == nil || op.Before != nil && !exclusiveUses(op.Before).Has(use) {
		return true
	}
	// An earlier run may have made it, and ended before it pruned the predecessor.
	return predecessor.was.Hash == "" && !op.meta.CreationTimestamp.Before(&predecessor.meta.CreationTimestamp)
}

func (op operation) before(successor operation, reason string) operation {
	op.stage, op.Note = successor.stage, fmt.Sprintf("ahead of %s, %s", successor.ID, reason)
	return op
}

// exclusiveUse is a port, an address or a volume claim.
type exclusiveUse struct {
	what             string
	namespace, claim string
}

func (u exclusiveUse) String() string { return u.what }

func (u exclusiveUse) compare(other exclusiveUse) int { return cmp.Compare(u.what, other.what) }

func exclusiveUses(object *manifest.Object) sets.Set[exclusiveUse] {
	uses := sets.New[exclusiveUse]()
	useNodePort := func(port any) { // It is allocated for all protocols at once.
		if number, _ := port.(int64); number > 0 {
			uses.Insert(exclusiveUse{what: fmt.Sprint("node port ", number)})
		}
	}
	useHostPort := func(port map[string]any, key string) {
		if number, _ := port[key].(int64); number > 0 {
			protocol, _ := port["protocol"].(string)
			uses.Insert(exclusiveUse{what: fmt.Sprintf("host port %d/%s", number, cmp.Or(protocol, "TCP"))})
		}
	}
	useClaim := func(name string) {
		uses.Insert(exclusiveUse{what: "claim " + name, namespace: object.GetNamespace(), claim: name})
	}
	if object.ID().GroupKind() == kindService {
		if address := object.Text("spec", "clusterIP"); address != "" && address != corev1.ClusterIPNone {
			uses.Insert(exclusiveUse{what: "address " + address})
		}
		for _, port := range untyped.List(object.Field("spec", "ports")) {
			useNodePort(untyped.Map(port)["nodePort"])
		}
		useNodePort(object.Field("spec", "healthCheckNodePort"))
	}
	if object.ID().Group == "batch" { // A Job comes and goes.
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

// claimsOfReplicas names the claims that a StatefulSet makes from its templates.
func claimsOfReplicas(set *manifest.Object) []string {
	first, _ := set.Field("spec", "ordinals", "start").(int64)
	replicas, given := set.Field("spec", "replicas").(int64)
	if !given {
		replicas = 1
	}
	var names []string
	for _, template := range untyped.List(set.Field("spec", "volumeClaimTemplates")) {
		for i := range min(replicas, maxContestedReplicas) {
			names = append(names, fmt.Sprintf("%v-%s-%d", untyped.Map(untyped.Map(template)["metadata"])["name"], set.GetName(), first+i))
		}
	}
	return names
}

// mountsOnce reports a claim that pods on two nodes cannot share. One that cannot be read is no reason for an outage.
func (p planner) mountsOnce(ctx context.Context, use exclusiveUse) bool {
	claims, _ := p.claims(ctx, use.namespace)
	return slices.ContainsFunc(claims, func(claim corev1.PersistentVolumeClaim) bool {
		modes := claim.Spec.AccessModes
		return claim.Name == use.claim && !slices.Contains(modes, corev1.ReadWriteMany) && !slices.Contains(modes, corev1.ReadOnlyMany)
	})
}
