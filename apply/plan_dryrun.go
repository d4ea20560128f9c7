package apply

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/topoform/topoform/internal/kube/apierr"
	"github.com/topoform/topoform/manifest"
)

// errAwaitsFoundation puts off a dry run that would be judged by the wrong schema, or find no namespace.
var errAwaitsFoundation = errors.New("it needs its Namespace or its CRD to be written first")

func (f foundations) holdBack(id manifest.ID) bool {
	return f.kinds.Has(id.GroupKind()) || f.namespaces.Has(id.Namespace)
}

// dryRun returns the object as the write would leave it, or nil where the apiserver cannot tell yet. The error is
// a fault of the object itself, or an immutable field.
func (p planner) dryRun(ctx context.Context, op operation) (operation, *manifest.Object, error) {
	if p.pending.holdBack(op.ID) {
		op.open = errAwaitsFoundation
		return op, nil, nil
	}
	sent, answer, err := p.applier.send(ctx, op.resource, op.request, true)
	op.request = sent
	if err != nil {
		op, err = p.weigh(op, err)
		return op, nil, err
	}
	result := &manifest.Object{}
	err = json.Unmarshal(answer, &result.Object)
	p.applier.learnIfSecret(result)
	return op, result, err
}

// checkCreation makes sure that the object could be created if its namesake were gone. The apiserver
// validates and admits an object before it finds the name taken.
func (p planner) checkCreation(ctx context.Context, op operation) (operation, error) {
	if p.pending.holdBack(op.ID) {
		op.open = errAwaitsFoundation
		return op, nil
	}
	got, err := p.applier.create(ctx, op.resource, op.request, true)
	heard := request{want: op.want, object: op.request.object}.hearing(got, p.survey.server)
	op.warnings = slices.Concat(op.warnings, heard.warnings)
	heldByNamesake := op.meta != nil && apierr.Classify(err) == apierr.Allocated
	if err == nil || apierrors.IsAlreadyExists(err) || heldByNamesake {
		return op, nil
	}
	return p.weigh(op, apierr.Explain(err))
}

// weigh leaves a refusal open if it depends on anything but the object. Whether the plan could lift it is decided
// once all of the plan is known.
func (p planner) weigh(op operation, refusal error) (operation, error) {
	switch kind := apierr.Classify(refusal); {
	case kind == apierr.Unauthorized && p.options.Preview && apierrors.IsForbidden(refusal):
		op.approximate = true
	case len(apierr.ImmutableFields(refusal)) > 0:
		return op, refusal
	case isPassing(refusal) || kind == apierr.NoDryRun || dependsOnOtherObjects(refusal):
		op.open = refusal
	default:
		return op, refusal
	}
	return op, nil
}

func dependsOnOtherObjects(refusal error) bool {
	return apierr.BlamesPodResources(refusal) || slices.Contains([]apierr.Kind{
		apierr.Unauthorized, apierr.NoNamespace, apierr.Forbidden, apierr.PolicyDenied, apierr.WebhookDenied, apierr.Allocated,
	}, apierr.Classify(refusal))
}

func (p planner) lacksNamespace(op operation) bool {
	return apierr.Classify(op.open) == apierr.NoNamespace || p.pending.namespaces.Has(op.Namespace) && !p.pending.kinds.Has(op.GroupKind())
}

// validateElsewhere finds the faults of an object whose namespace does not exist yet, and the fields that are dropped
// from it, by a dry run in the one that always does. Nothing else that the apiserver says there would hold in the real one.
func (p planner) validateElsewhere(ctx context.Context, op operation) (operation, error) {
	stored, err := p.applier.tryAsNew(ctx, op, corev1.NamespaceDefault)
	if apierr.Classify(err) == apierr.Invalid {
		return op, err
	}
	op.request = op.request.notingDropped(stored, p.survey.server)
	return op, nil
}
