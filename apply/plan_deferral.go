package apply

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/internal/kube/apierr"
	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
)

// A dry run sees the cluster as it is now, not as it will be when the object is written. For example, an upgrade may raise
// a quota and add a Service that only fits the new quota. The Service's dry run is rejected, although its write would succeed.
//
// So a rejection fails the plan only if no earlier change of the same plan could resolve it. Otherwise the dry run is
// deferred, and the executor repeats it just before the write. Which changes count depends on the kind of rejection: a
// ConfigMap cannot resolve an exceeded quota, but a webhook may read any object.
//
// This takes two passes. While each object is planned on its own, deferOrFail fails an invalid object, and defers a dry
// run that may have failed for a reason outside the object. This file is the second pass, which sees the whole plan.

// reviewDeferrals checks every deferred dry run against the whole plan. It records the reason in each change that may stay
// deferred, and returns the rejections of the others as an error.
func (p planner) reviewDeferrals(ctx context.Context, d draft) (draft, error) {
	objects := moveAdmissionChangesFirst(d.objects)
	changes := filter(slices.Concat(objects, d.obsolete), operation.hasAction)
	prerequisiteChanges := inStage(changes, stagePrerequisites)

	var rejections []error
	// earlier returns the changes that are made before operations[i].
	review := func(operations []operation, earlier func(i int) []operation) []operation {
		reviewed := slices.Clone(operations)
		for i, op := range reviewed {
			if !op.isDeferred() {
				continue
			}
			reason, err := p.deferralReason(ctx, op, func() []operation { return earlier(i) }, d.obsolete)
			reviewed[i].Deferred = reason
			rejections = append(rejections, op.wrapError(err))
		}
		return reviewed
	}
	d.objects = review(objects, func(i int) []operation { return slices.Concat(d.preHooks, changesBefore(changes, objects[i])) })
	d.preHooks = review(d.preHooks, func(i int) []operation { return slices.Concat(prerequisiteChanges, d.preHooks[:i]) })
	d.postHooks = review(d.postHooks, func(i int) []operation { return slices.Concat(d.preHooks, changes, d.postHooks[:i]) })
	d.tests = review(d.tests, func(i int) []operation { return slices.Concat(d.preHooks, changes, d.postHooks, d.tests[:i]) })
	return d, errors.Join(rejections...)
}

// changesBefore returns the changes that are made before the final dry run of a deferred operation. Those are all changes
// of earlier stages, and the changes of its own stage that were not rejected. A rejected change of its own stage counts
// only if op refers to it and it does not refer to op. It can then be written first, because writeSteps repeats a
// stage's deferred dry runs in several rounds, and writes the objects that have passed after each.
func changesBefore(changes []operation, op operation) []operation {
	return filter(changes, func(other operation) bool {
		if other.ID == op.ID || other.stage != op.stage {
			return other.stage < op.stage
		}
		// A dry run that waits for its Namespace or its CRD has not been sent, so it has not been rejected.
		rejected := other.isDeferred() && !errors.Is(other.deferredBy, errAwaitsPrerequisite)
		return !rejected || refersToNewObject(op, other) && !refersToNewObject(other, op)
	})
}

// refersToNewObject reports whether other creates an object whose name appears in op's manifest.
func refersToNewObject(op, other operation) bool {
	return other.Action == Create && mentionsName(string(op.want.body), other.Name)
}

// deferralReason explains why op's dry run stays deferred. It returns the rejection as an error instead if no earlier
// change could resolve it.
//
// earlier is a function because listing the earlier changes is slow when thousands of objects wait for one CRD, and those
// objects do not need the list.
func (p planner) deferralReason(ctx context.Context, op operation, earlier func() []operation, obsolete []operation) (string, error) {
	rejection := op.deferredBy
	firstInstall := !p.options.Upgrade && op.liveMeta == nil
	awaitsPrerequisite := apierr.Classify(rejection) == apierr.NoNamespace || errors.Is(rejection, errAwaitsPrerequisite)
	switch {
	case firstInstall && awaitsPrerequisite:
		// This is normal for a new release, and needs no explanation. Another release may still create the namespace.
		return "", nil
	case !dependsOnOtherObjects(rejection):
		// The object itself is not at fault, or deferOrFail would have failed it. The dry run got no verdict: a webhook or
		// an API is down, a webhook supports no dry run, or the Namespace or the CRD has yet to be written.
		return p.applier.maskError(rejection).Error(), nil
	}

	// If the rejection names an object that is pruned only at the end, no earlier change can resolve it.
	blocker, certain := findBlocker(op, obsolete)
	if !certain {
		candidates := earlier()
		if i := slices.IndexFunc(candidates, p.mayResolveRejectionOf(ctx, op)); i >= 0 {
			return fmt.Sprintf("%s is applied first, and may resolve this rejection: %v", candidates[i].ID, p.applier.maskError(rejection)), nil
		}
	}
	return "", withBlockerHint(rejection, blocker)
}

// mayResolveRejectionOf returns a function that reports whether making another change first could get op accepted.
func (p planner) mayResolveRejectionOf(ctx context.Context, op operation) func(other operation) bool {
	kind := apierr.Classify(op.deferredBy)
	isInput := p.rejectionInputMatcher(ctx, op)
	return func(other operation) bool {
		switch {
		case other.Action == RunHook && isJobOrPod(other.ID): // It runs arbitrary code.
			return true
		case other.Action == Prune:
			// A delete cannot be undone, so it counts only if the user asked for it or it frees a Service's address or port.
			return p.options.Recreate.Matches(other.ID) || kind == apierr.Allocated && isInput(other)
		case !isInput(other) || !changesMoreThanLabels(other):
			return false
		case kind == apierr.WebhookDenied && other.stage == op.stage && other.Action != RunHook:
			// Most upgrades change many objects of one stage. If each of them counted, nearly every webhook denial would be
			// reported only after the rest of the stage was written. So require evidence that the two are related.
			return mentionsName(op.deferredBy.Error(), other.Name) || refersToNewObject(op, other)
		default:
			return true
		}
	}
}

// rejectionInputMatcher returns a function that reports whether the check that rejected op may read another object.
func (p planner) rejectionInputMatcher(ctx context.Context, op operation) func(other operation) bool {
	switch apierr.Classify(op.deferredBy) {
	case apierr.NoNamespace:
		return func(other operation) bool { return isNamespaceOf(op, other) }
	case apierr.Unauthorized:
		return func(other operation) bool { return other.Group == groupRBAC }
	case apierr.Allocated:
		return func(other operation) bool { return other.GroupKind() == kindService }
	case apierr.Invalid: // A LimitRange has defaulted a pod's resources to invalid values.
		return func(other operation) bool { return isLimitOn(op, other) }
	case apierr.Forbidden:
		return func(other operation) bool { return admissionReads(op, other) }
	case apierr.PolicyDenied:
		return p.policyInputMatcher(ctx, apierr.Policy(op.deferredBy))
	default: // A webhook may read anything.
		return func(operation) bool { return true }
	}
}

// admissionReads reports whether the apiserver's built-in admission plugins may read other when they admit op.
func admissionReads(op, other operation) bool {
	switch kind := op.GroupKind(); {
	case other.Group == groupRBAC: // OpenShift also checks RBAC for a pod's privileges and for a Route's host.
		return kind.Group == groupRBAC || kind == kindPod || !kinds.BuiltIn(kind)
	case other.GroupKind() == kind: // The other object may free up quota, or stop being the default class.
		return other.Action == Update && other.Namespace == op.Namespace
	case other.Kind == "ServiceAccount" || other.Group == "node.k8s.io" || other.Group == "scheduling.k8s.io":
		return kind == kindPod
	case other.Group == "storage.k8s.io":
		return kind == kindClaim || kind == kindStatefulSet
	case other.Kind == "IngressClass":
		return kind.Kind == "Ingress"
	case isNamespaceOf(op, other): // An existing Namespace's labels and annotations only affect the admission of pods.
		return kind == kindPod || other.Action != Update
	default:
		return isLimitOn(op, other)
	}
}

// isNamespaceOf reports whether other is the Namespace that op is in.
func isNamespaceOf(op, other operation) bool {
	return other.GroupKind() == kindNamespace && other.Name == op.Namespace
}

// isLimitOn reports whether other is a LimitRange or a ResourceQuota in op's namespace.
func isLimitOn(op, other operation) bool {
	return stageOf(other.ID, nil) == stageLimits && other.Namespace == op.Namespace
}

// policyInputMatcher returns a function that reports whether a ValidatingAdmissionPolicy may depend on an object. If the
// policy cannot be read, its parameter kind is unknown, so every object matches.
func (p planner) policyInputMatcher(ctx context.Context, name string) func(other operation) bool {
	policy, err := p.applier.Cluster.Typed.AdmissionregistrationV1().ValidatingAdmissionPolicies().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return func(operation) bool { return true }
	}
	return func(other operation) bool {
		isParameter := policy.Spec.ParamKind != nil && policy.Spec.ParamKind.Kind == other.Kind
		return isParameter || other.GroupKind() == kindNamespace || other.Group == groupAdmission
	}
}

// changesMoreThanLabels filters out updates that only change labels, because a new chart version changes a label on nearly
// every object. A Namespace's labels do count, because they select policies and Pod Security levels.
func changesMoreThanLabels(op operation) bool {
	if op.Action != Update || op.After == nil || op.GroupKind() == kindNamespace {
		return op.Action != Keep
	}
	return !reflect.DeepEqual(contentOf(op.Before, "labels"), contentOf(op.After, "labels"))
}

// findBlocker looks for an object that may be the reason for op's rejection, and that has left the chart but is not
// pruned until the end. An example is an old Ingress that still has the host of a renamed Ingress. certain is true if
// the rejection's message names the object.
func findBlocker(op operation, obsolete []operation) (blocker *operation, certain bool) {
	kind := apierr.Classify(op.deferredBy)
	mayBeConflict := kind == apierr.WebhookDenied || kind == apierr.PolicyDenied || kind == apierr.Allocated
	mayExceedLimit := kind == apierr.Forbidden && op.Group != groupRBAC || apierr.BlamesPodResources(op.deferredBy)
	for _, other := range obsolete {
		if other.Action != Prune || other.stage != stagePrune {
			continue
		}
		mayConflict := mayBeConflict && other.GroupKind() == op.GroupKind()
		namedInConflict := mayConflict && other.Name != op.Name && mentionsName(op.deferredBy.Error(), other.Name)
		if namedInConflict || isRejectedBy(op, other) {
			return &other, true
		}
		plausible := mayConflict && op.Action == Create || mayExceedLimit && isLimitOn(op, other)
		if plausible && blocker == nil {
			blocker = &other
		}
	}
	return blocker, false
}

// withBlockerHint tells the user that allowing the blocker to be deleted first may resolve the rejection.
func withBlockerHint(rejection error, blocker *operation) error {
	if blocker == nil {
		return rejection
	}
	return needsConsent(ToDeleteFirst, blocker.ID, "%w; %s has left the chart, but is pruned only at the end", rejection, blocker.ID)
}

// moveAdmissionChangesFirst moves an updated policy or webhook configuration from the last stage to an early stage if it
// currently rejects another object of the plan. Otherwise an upgrade could never relax a rule and rely on that at once.
func moveAdmissionChangesFirst(objects []operation) []operation {
	rejected := filter(objects, operation.isDeferred)
	moved := slices.Clone(objects)
	for i, op := range moved {
		changesAdmission := op.Action == Update && op.Group == groupAdmission
		if changesAdmission && slices.ContainsFunc(rejected, func(other operation) bool { return isRejectedBy(other, op) }) {
			moved[i].stage = stageLimits
		}
	}
	return moved
}

// isRejectedBy reports whether op's rejection names admission, which is a policy, a binding or a webhook configuration.
func isRejectedBy(op, admission operation) bool {
	if admission.Group != groupAdmission || !op.isDeferred() {
		return false
	}
	names := []string{admission.Name}
	if admission.Before != nil {
		for _, webhook := range untyped.List(admission.Before.Field("webhooks")) {
			name, _ := untyped.Map(webhook)["name"].(string)
			names = append(names, name)
		}
	}
	kind := apierr.Classify(op.deferredBy)
	return (kind == apierr.PolicyDenied || kind == apierr.WebhookDenied || kind == apierr.WebhookDown) &&
		slices.ContainsFunc(names, func(name string) bool { return mentionsName(op.deferredBy.Error(), name) })
}

// mentionsName reports whether text contains an object's name as a whole word.
func mentionsName(text, name string) bool {
	if !strings.Contains(text, name) {
		return false
	}
	words := strings.FieldsFunc(text, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '-' && r != '.'
	})
	return slices.ContainsFunc(words, func(word string) bool { return strings.TrimRight(word, ".") == name })
}

func isJobOrPod(id manifest.ID) bool {
	return id.GroupKind() == kindJob || id.GroupKind() == kindPod
}
