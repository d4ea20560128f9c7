package apply

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/topoform/topoform/apply/internal/fields"
)

var replicasPath = fieldpath.MakePathOrDie("spec", "replicas")

// planReplacement decides on an object whose immutable fields have changed. Those that lose nothing by
// it are replaced. For any other the user must say so.
func (p planner) planReplacement(ctx context.Context, op operation, immutable []string) (operation, error) {
	kind, live := op.GroupKind(), op.request.live
	harmless := kind == kindJob || kind == kindRoleBinding || kind == kindClusterRoleBinding
	if kind == kindStatefulSet {
		var err error
		op.migration, immutable, err = p.planMigration(ctx, live, op.request.object)
		if errors.Is(err, errClaimCannotFollow) { // The plan may change the claims' class, or their limit.
			op.After = fields.Predict(live, op.request.object, op.request.handover)
			return p.weigh(op, err)
		} else if err != nil {
			return op, err
		}
		harmless = op.migration != nil
	}
	changed := strings.Join(immutable, ", ")
	if !harmless && !p.options.Recreate.Matches(op.ID) {
		return op, needsConsent(ToRecreate, op.ID, "%s cannot be changed", changed)
	}
	if op.migration == nil {
		loss, err := keepData(p.leavingObject(ctx, op, nil))
		if err != nil {
			return op, err
		} else if loss.reason != "" {
			return op, needsConsent(ToDelete, op.ID, "%s cannot be changed, and replacing it is refused: %s", changed, loss.reason)
		}
	}

	replacing := &Replacing{Orphans: op.migration != nil}
	if replicas, set := live.Field("spec", "replicas").(int64); set && slices.Contains(op.next.Ignored, replicasPointer) {
		replacing.Replicas = &replicas
	}
	op.Action, op.Note = Replace, changed+" cannot be changed in place"
	op.After = fields.Predict(live, op.request.object, op.request.handover)

	// The successor starts from the chart, not from what was fitted to the live object.
	fitted := op.request
	op.request, op.next.SharedWith, op.next.Appended = p.newRequest(op), nil, nil
	op.request.lenient = fitted.lenient
	if op.migration != nil {
		op.Note += "; its pods keep running and its volumes stay"
		// Its claims stay, and they never shrink.
		op.request = op.request.edited(fields.Edit{Path: claimTemplatesPath, Value: fields.Get(fitted.object, claimTemplatesPath)})
	}
	return p.checkCreation(ctx, op.succeeding(replacing))
}

// staysHeadless reports a Service that is to get an address. The apiserver takes that, and gives it none.
func staysHeadless(op operation) bool {
	live, want := op.request.live, op.want
	return op.GroupKind() == kindService && live.Text("spec", "clusterIP") == corev1.ClusterIPNone &&
		want.Text("spec", "clusterIP") == "" && want.Field("spec", "clusterIPs") == nil &&
		want.Text("spec", "type") != string(corev1.ServiceTypeExternalName) &&
		!slices.Contains(op.next.Ignored, "/spec/clusterIP") &&
		fields.OwnedBy(live.GetManagedFields(), op.request.handover.Manager).Has(fieldpath.MakePathOrDie("spec", "clusterIP"))
}

// succeeding carries over to a new object what its predecessor had.
func (op operation) succeeding(replacing *Replacing) operation {
	op.next.Replacing = replacing
	if replacing != nil && replacing.Replicas != nil && slices.Contains(op.next.Ignored, replicasPointer) {
		op.request = op.request.edited(fields.Edit{Path: replicasPath, Value: *replacing.Replicas})
	}
	return op
}
