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
	return collect(ctx, desired, func(want *desiredObject) (operation, error) { return p.planObject(ctx, want, states[want.id]) })
}

// planObject decides what becomes of one desired object.
func (p planner) planObject(ctx context.Context, want *desiredObject, state liveState) (op operation, err error) {
	op = p.newOperation(want, state)
	same := op.was.Hash == want.hash
	switch {
	case same && state.unknown != nil:
		return op.untouched().warned("not checked: %v", state.unknown), nil
	case same && (p.isSettled(op, state) || slices.Contains(p.options.Leave, op.ID)):
		return op.untouched(), nil
	case state.unknown != nil:
		return op.unread(state.unknown), nil
	case hasExpired(op, state):
		return op, nil
	case !state.exists():
		op.Drift = same
		op, err = p.planCreation(ctx, op)
	default:
		op.Drift = same && !state.intact(op.was, p.owner)
		op, err = p.planUpdate(ctx, op)
	}
	op.warnings, op.request.warnings = slices.Concat(op.warnings, op.request.warnings), nil
	return op, objectError(want.id, want.Source, err)
}

func (p planner) newOperation(want *desiredObject, state liveState) operation {
	op := operation{
		Change: Change{ID: want.id, Source: want.Source},
		want:   want, resource: cmp.Or(want.resource, state.resource), meta: state.meta, stage: stageOf(want.id, want.Object),
		was: p.was[want.id], next: entryFor(want),
	}
	op.next.Ignored = p.options.ignoredPointers(want.id)
	if op.next.Membership != "" || p.scaled.Has(targetOf(want.id)) && !stopped(want.Object) {
		op.next.Ignored = append(op.next.Ignored, replicasPointer)
	}
	op.request = p.newRequest(op)
	return op
}

func entryFor(want *desiredObject) Entry {
	entry := Entry{
		ID: want.id, Version: want.GroupVersionKind().Version, Hash: want.hash,
		Keep: kinds.AsksToBeKept(want.Object), Run: expiringRun(want.Object), Membership: membership(want.Object),
	}
	if !kinds.BuiltIn(want.id.GroupKind()) {
		entry.Resource = want.resource.Resource
	}
	return entry
}

// newRequest sends the object as the chart has it.
func (p planner) newRequest(op operation) request {
	return request{
		want: op.want, object: op.want.Object, handover: fields.NoHandover(p.owner.manager()), now: p.options.Now,
		lenient: !p.options.Upgrade || p.options.Rollback || op.was.Role == Inherited, tolerated: op.was.Dropped,
		schemaMayBeStale: p.schemaMayBeStale,
	}.keepingBackOff(op.was.Withheld, p.survey.server)
}

// isSettled reports whether hashes alone show that there is nothing to do.
func (p planner) isSettled(op operation, state liveState) bool {
	needsALook := op.was.needsRecheck(p.options.Now, p.survey.server) || op.was.Role == Borrowed && p.options.Adopt
	return !needsALook && slices.Equal(op.was.Ignored, op.next.Ignored) && state.intact(op.was, p.owner)
}

// unread is a write whose object could not be read. It is planned in full once it can be.
func (op operation) unread(cause error) operation {
	op.Action, op.open = Update, cause
	if op.was.UID == "" {
		op.Action, op.After = Create, op.want.Object
	}
	return op
}

func (p planner) planCreation(ctx context.Context, op operation) (operation, error) {
	op = op.succeeding(op.was.Replacing)
	op.Action, op.After = Create, op.request.object
	if op.meta != nil {
		op.Note = "once the deletion of the old one has finished"
		return op, nil
	}
	if !p.options.Upgrade && !p.options.Preview { // A first install has nothing to break, and the write is the verdict.
		return op, nil
	}
	op, _, err := p.dryRun(ctx, op)
	op.After = op.request.object
	if err == nil && p.options.Preview && p.lacksNamespace(op) {
		op, err = p.validateElsewhere(ctx, op)
	}
	return op, err
}

func (p planner) planUpdate(ctx context.Context, op operation) (operation, error) {
	op, err := p.claim(op)
	if err != nil || op.next.Role == Borrowed {
		return op, err
	}
	live, err := p.applier.get(ctx, op.resource, op.ID)
	switch {
	case apierr.Classify(err) == apierr.Unserved && p.pending.holdBack(op.ID):
		return op.unread(errAwaitsFoundation), nil
	case apierr.Classify(err) == apierr.Unserved:
		return op.unread(err), nil
	case apierrors.IsNotFound(err):
		op.meta = nil
		return p.planCreation(ctx, op)
	case isPassing(err) && !kinds.BuiltIn(op.GroupKind()):
		return op.unread(err), nil
	case err != nil:
		return op, err
	}
	op.request.live = live
	op, known, err := p.reclaimFields(ctx, op)
	if err != nil {
		return op, err
	}
	op, writes, err := p.applyRules(ctx, op, known)
	if err != nil || !writes {
		return op, err
	}
	return p.compare(ctx, op)
}

// claim decides whether the release may write to an object that exists.
func (p planner) claim(op operation) (operation, error) {
	shared := op.GroupKind() == kindNamespace && p.owner.otherRelease(op.meta) != ""
	switch {
	case p.owner.owns(op.meta, op.was) || shared:
		return op, nil
	case op.want.fromCRDs && (!p.options.Adopt || !p.owner.installedLoosely(op.meta)):
		return op.borrowed("it belongs to " + p.owner.stranger(op.meta)), nil
	case p.options.Adopt || p.owner.inherits(op.meta, op.was):
		op.adopts, op.Note = true, "adopted from "+p.owner.stranger(op.meta)
		op.request.handover, op.request.lenient = p.owner.adoption(op.meta), true
		return op, nil
	default:
		return op, p.owner.refuseStrangers(op.ID, op.meta)
	}
}

// borrowed leaves a CRD of the crds/ folder to whoever has it.
func (op operation) borrowed(reason string) operation {
	op.Change, op.adopts = Change{ID: op.ID}, false
	op.next = Entry{ID: op.ID, Version: op.next.Version, Role: Borrowed, UID: op.meta.UID, Hash: op.next.Hash}
	return op.warned("skipped: %s", reason)
}

// compare asks the apiserver what the write would make of the live object.
func (p planner) compare(ctx context.Context, op operation) (operation, error) {
	live := op.request.live
	op.Action, op.Before = Update, live
	op, result, err := p.dryRun(ctx, op)
	immutable := apierr.ImmutableFields(err)
	if err == nil && staysHeadless(op) {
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
		op.Change, op.next = Change{ID: op.ID}, op.settledEntry(op.request, live, live, p.survey.server)
		return op, nil
	}
	op.After = result
	if !op.adopts {
		op.Managers = fields.Losers(live, result, handover.Manager)
		op.Note = describeUpdate(op)
	}
	return op, nil
}

// describeUpdate says what a diff of the content would not.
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

// sameContent compares two states of an object, but for what changes without anyone's asking.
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
