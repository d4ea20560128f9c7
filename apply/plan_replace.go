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

// planReplacement handles an object whose immutable fields have changed. Jobs, role bindings and StatefulSets that can be
// migrated are replaced automatically, because nothing is lost. Any other object needs [Options.Recreate].
func (p planner) planReplacement(ctx context.Context, op operation, immutable []string) (operation, error) {
	live := op.request.live
	if op.GroupKind() == kindStatefulSet {
		var err error
		op.migration, immutable, err = p.planMigration(ctx, live, op.request.object)
		if errors.Is(err, errClaimPatchRejected) { // An earlier change may allow expansion in the class, or raise a limit.
			op.After = fields.Predict(live, op.request.object, op.request.handover)
			return p.deferOrFail(op, err)
		}
		if err != nil {
			return op, err
		}
	}
	changed := strings.Join(immutable, ", ")
	if op.migration == nil {
		if err := p.checkReplaceable(ctx, op, changed); err != nil {
			return op, err
		}
	}

	replacing := &Replacing{Orphans: op.migration != nil}
	if replicas, set := live.Field("spec", "replicas").(int64); set && slices.Contains(op.next.Ignored, replicasPointer) {
		replacing.Replicas = &replicas
	}
	op.Action, op.Note = Replace, changed+" cannot be changed in place"
	op.After = fields.Predict(live, op.request.object, op.request.handover)

	// The new object is created as rendered, without the adjustments that the rules made for the live object.
	adjusted := op.request
	op.request = p.newRequest(op)
	op.request.lenient = adjusted.lenient
	op.next.SharedWith, op.next.Appended = nil, nil
	if op.migration != nil {
		op.Note += "; its pods keep running and its volumes stay"
		// The claim templates keep their adjustment, because the existing claims stay and cannot shrink.
		op.request = op.request.withEdits(fields.Edit{Path: claimTemplatesPath, Value: fields.Get(adjusted.object, claimTemplatesPath)})
	}
	return p.dryRunRecreation(ctx, op.withReplacing(replacing))
}

// checkReplaceable returns a [ConsentError] if the user has to allow the replacement, or the loss of data that it causes.
func (p planner) checkReplaceable(ctx context.Context, op operation, changedFields string) error {
	kind := op.GroupKind()
	harmless := kind == kindJob || kind == kindRoleBinding || kind == kindClusterRoleBinding
	if !harmless && !p.options.Recreate.Matches(op.ID) {
		return needsConsent(ToRecreate, op.ID, "%s cannot be changed", changedFields)
	}
	loss, err := keepData(p.newGuardInput(ctx, op, nil))
	if err != nil || loss.reason == "" {
		return err
	}
	return needsConsent(ToDelete, op.ID, "%s cannot be changed, and replacing it is refused: %s", changedFields, loss.reason)
}

// losesHeadless reports whether the chart turns a headless Service into one with a cluster IP. The apiserver accepts
// that update but leaves the Service headless, so it has to be treated as a change of an immutable field.
func losesHeadless(op operation) bool {
	live, want := op.request.live, op.want
	return op.GroupKind() == kindService && live.Text("spec", "clusterIP") == corev1.ClusterIPNone &&
		want.Text("spec", "clusterIP") == "" && want.Field("spec", "clusterIPs") == nil &&
		want.Text("spec", "type") != string(corev1.ServiceTypeExternalName) &&
		!slices.Contains(op.next.Ignored, "/spec/clusterIP") &&
		fields.OwnedBy(live.GetManagedFields(), op.request.handover.Manager).Has(fieldpath.MakePathOrDie("spec", "clusterIP"))
}

// withReplacing records a replacement in the inventory entry, and carries the old object's replica count over to the
// request.
func (op operation) withReplacing(replacing *Replacing) operation {
	op.next.Replacing = replacing
	if replacing != nil && replacing.Replicas != nil && slices.Contains(op.next.Ignored, replicasPointer) {
		op.request = op.request.withEdits(fields.Edit{Path: replicasPath, Value: *replacing.Replicas})
	}
	return op
}
