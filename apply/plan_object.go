package apply

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/apply/internal/fields"
	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/internal/kube/apierr"
	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
)

func (p planner) planObjects(ctx context.Context, desired []*desiredObject, states map[manifest.ID]liveState) ([]operation, error) {
	return collectSuccesses(ctx, desired, func(want *desiredObject) (operation, error) { return p.planObject(ctx, want, states[want.id]) })
}

// planObject decides whether one desired object is created, updated, replaced or left alone.
func (p planner) planObject(ctx context.Context, want *desiredObject, state liveState) (op operation, err error) {
	op = p.newOperation(want, state)
	sameHash := op.previous.Hash == want.hash
	switch {
	case sameHash && state.readErr != nil:
		return op.asUnchanged().withWarning("not checked: %v", state.readErr), nil
	case sameHash && (p.isUnchanged(op, state) || slices.Contains(p.options.Leave, op.ID)):
		return op.asUnchanged(), nil
	case state.readErr != nil:
		return op.asDeferredWrite(state.readErr), nil
	case hasExpired(op, state):
		return op, nil
	case !state.exists():
		op.Drift = sameHash
		op, err = p.planCreation(ctx, op)
	default:
		op.Drift = sameHash && !state.isIntact(op.previous, p.owner)
		op, err = p.planUpdate(ctx, op)
	}
	op.warnings = slices.Concat(op.warnings, op.request.warnings)
	op.request.warnings = nil
	return op, objectError(want.id, want.Source, err)
}

func (p planner) newOperation(want *desiredObject, state liveState) operation {
	op := operation{
		Change: Change{ID: want.id, Source: want.Source},
		want:   want, resource: cmp.Or(want.resource, state.resource), liveMeta: state.meta, stage: stageOf(want.id, want.Object),
		previous: p.previous[want.id], next: entryFor(want),
	}
	op.next.Ignored = p.options.ignoredPointers(want.id)
	autoscaled := p.autoscaled.Has(targetOf(want.id)) && !isScaledToZero(want.Object)
	if op.next.Membership != "" || autoscaled {
		op.next.Ignored = append(op.next.Ignored, replicasPointer)
	}
	op.request = p.newRequest(op)
	return op
}

func entryFor(want *desiredObject) Entry {
	entry := Entry{
		ID: want.id, Version: want.GroupVersionKind().Version, Hash: want.hash,
		Keep: kinds.AsksToBeKept(want.Object), Run: expiringJobHash(want.Object), Membership: resizerName(want.Object),
	}
	if !kinds.BuiltIn(want.id.GroupKind()) {
		entry.Resource = want.resource.Resource
	}
	return entry
}

// newRequest returns a request that sends the object as rendered, before any rule has adjusted it.
func (p planner) newRequest(op operation) request {
	return request{
		want: op.want, object: op.want.Object, handover: fields.NoHandover(p.owner.manager()), now: p.options.Now,
		lenient: !p.options.Upgrade || p.options.Rollback || op.previous.Role == Inherited, tolerated: op.previous.Dropped,
		schemaMayBeStale: p.schemaMayBeStale,
	}.withBackOff(op.previous.Withheld, p.survey.server)
}

// isUnchanged reports whether the hashes alone prove that there is nothing to do.
func (p planner) isUnchanged(op operation, state liveState) bool {
	mayAdoptNow := op.previous.Role == Borrowed && p.options.Adopt
	if mayAdoptNow || op.previous.needsRecheck(p.options.Now, p.survey.server) {
		return false
	}
	return slices.Equal(op.previous.Ignored, op.next.Ignored) && state.isIntact(op.previous, p.owner)
}

// asDeferredWrite returns a placeholder for an object that could not be read. The executor plans it fully once it can be read.
func (op operation) asDeferredWrite(cause error) operation {
	op.deferredBy = cause
	op.Action = Update
	if op.previous.UID == "" {
		op.Action = Create
		op.After = op.want.Object
	}
	return op
}

func (p planner) planCreation(ctx context.Context, op operation) (operation, error) {
	op = op.withReplacing(op.previous.Replacing)
	op.Action = Create
	op.After = op.request.object
	if op.liveMeta != nil {
		op.Note = "once the deletion of the old one has finished"
		return op, nil
	}
	if p.options.skipsCreationDryRuns() {
		return op, nil
	}
	op, _, err := p.dryRun(ctx, op)
	op.After = op.request.object
	if err == nil && p.options.Preview && p.lacksNamespace(op) {
		op, err = p.validateInDefaultNamespace(ctx, op)
	}
	return op, err
}

func (p planner) planUpdate(ctx context.Context, op operation) (operation, error) {
	op, err := p.checkOwnership(op)
	if err != nil || op.next.Role == Borrowed {
		return op, err
	}
	live, err := p.applier.getObject(ctx, op.resource, op.ID)
	switch {
	case apierr.Classify(err) == apierr.Unserved && p.pending.block(op.ID):
		return op.asDeferredWrite(errAwaitsPrerequisite), nil
	case apierr.Classify(err) == apierr.Unserved:
		return op.asDeferredWrite(err), nil
	case apierrors.IsNotFound(err):
		op.liveMeta = nil
		return p.planCreation(ctx, op)
	case isTemporary(err) && !kinds.BuiltIn(op.GroupKind()):
		return op.asDeferredWrite(err), nil
	case err != nil:
		return op, err
	}
	op.request.live = live
	op, allFields, err := p.reclaimFields(ctx, op)
	if err != nil {
		return op, err
	}
	op, mayWrite, err := p.applyRules(ctx, op, allFields)
	if err != nil || !mayWrite {
		return op, err
	}
	return p.compareByDryRun(ctx, op)
}

// checkOwnership decides whether the release may write to an existing object, and prepares its adoption if needed.
func (p planner) checkOwnership(op operation) (operation, error) {
	shared := op.GroupKind() == kindNamespace && p.owner.otherRelease(op.liveMeta) != ""
	switch {
	case p.owner.owns(op.liveMeta, op.previous) || shared:
		return op, nil
	case op.want.fromCRDs && (!p.options.Adopt || !p.owner.isUnclaimedCRD(op.liveMeta)):
		return op.asBorrowed("it belongs to " + p.owner.describeOtherOwner(op.liveMeta)), nil
	case p.options.Adopt || p.owner.inherits(op.liveMeta, op.previous):
		op.adopts = true
		op.Note = "adopted from " + p.owner.describeOtherOwner(op.liveMeta)
		op.request.handover = p.owner.adoptionHandover(op.liveMeta)
		op.request.lenient = true
		return op, nil
	default:
		return op, p.owner.foreignOwnerError(op.ID, op.liveMeta)
	}
}

// asBorrowed returns an operation that leaves a CRD of the crds/ directory to its current owner.
func (op operation) asBorrowed(reason string) operation {
	op.Change = Change{ID: op.ID}
	op.adopts = false
	op.next = Entry{ID: op.ID, Version: op.next.Version, Role: Borrowed, UID: op.liveMeta.UID, Hash: op.next.Hash}
	return op.withWarning("skipped: %s", reason)
}

// compareByDryRun sends a dry run, and compares its result with the live object to decide whether a write is needed.
func (p planner) compareByDryRun(ctx context.Context, op operation) (operation, error) {
	live := op.request.live
	op.Action = Update
	op.Before = live
	op, result, err := p.dryRun(ctx, op)
	immutable := apierr.ImmutableFields(err)
	if err == nil && losesHeadless(op) {
		immutable = []string{"spec.clusterIP"}
	}
	handover := op.request.handover
	switch {
	case len(immutable) > 0:
		return p.planReplacement(ctx, op, immutable)
	case err != nil:
		return op, err
	case result == nil:
		op.After = fields.Predict(live, op.request.object, handover)
		return op, nil
	}

	ours := func(object metav1.Object) string {
		return fields.OwnedBy(object.GetManagedFields(), handover.Manager).String()
	}
	if !handover.Needed(live) && sameContent(live, result) && ours(live) == ours(result) {
		return op.asUpToDate(p.survey.server), nil
	}
	op.After = result
	if !op.adopts {
		op.Managers = fields.OverriddenManagers(live, result, handover.Manager)
		op.Note = describeUpdate(op)
	}
	return op, nil
}

// describeUpdate explains the changes of field ownership, which a diff of the content does not show.
func describeUpdate(op operation) string {
	given := op.request.handover.Give
	switch {
	case sameContent(op.Before, op.After) && !op.request.handover.Reclaim.Empty():
		return "its field owners were lost, and are restored"
	case len(op.Managers) > 0:
		return "takes back fields changed by " + strings.Join(op.Managers, ", ")
	case !given.Empty():
		return "no longer manages " + strings.ReplaceAll(strings.TrimPrefix(given.Leaves().String(), "."), "\n.", ", ")
	case sameContent(op.Before, op.After):
		return "only the owners of its fields change"
	default:
		return ""
	}
}

// sameContent compares two versions of an object. It ignores managedFields, resourceVersion and the status of built-in
// kinds.
func sameContent(a, b *manifest.Object) bool {
	return reflect.DeepEqual(contentOf(a), contentOf(b))
}

func contentOf(object *manifest.Object, ignoredMetadata ...string) map[string]any {
	content, metadata := maps.Clone(object.Object), maps.Clone(untyped.Map(object.Field("metadata")))
	for _, key := range append(ignoredMetadata, "managedFields", "resourceVersion") {
		delete(metadata, key)
	}
	if kinds.BuiltIn(object.ID().GroupKind()) {
		delete(content, "status")
	}
	content["metadata"] = metadata
	return content
}
