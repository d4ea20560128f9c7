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

// errAwaitsPrerequisite defers a dry run that would use an outdated CRD schema, or whose Namespace does not exist yet.
var errAwaitsPrerequisite = errors.New("it needs its Namespace or its CRD to be written first")

// block reports whether the object's CRD or Namespace has yet to be written.
func (f prerequisites) block(id manifest.ID) bool {
	return f.kinds.Has(id.GroupKind()) || f.namespaces.Has(id.Namespace)
}

// dryRun returns the object as the write would leave it, or nil if the dry run is deferred or not allowed. It returns
// an error only if the object itself is invalid or changes an immutable field.
func (p planner) dryRun(ctx context.Context, op operation) (operation, *manifest.Object, error) {
	if p.pending.block(op.ID) {
		op.deferredBy = errAwaitsPrerequisite
		return op, nil, nil
	}
	sent, body, err := p.applier.send(ctx, op.resource, op.request, true)
	op.request = sent
	if err != nil {
		op, err = p.deferOrFail(op, err)
		return op, nil, err
	}
	result := &manifest.Object{}
	err = json.Unmarshal(body, &result.Object)
	p.applier.learnIfSecret(result)
	return op, result, err
}

// dryRunRecreation checks that the object could be created once the live object of the same name is deleted. The
// apiserver runs validation and admission before it checks the name, so AlreadyExists means that both have passed.
func (p planner) dryRunRecreation(ctx context.Context, op operation) (operation, error) {
	if p.pending.block(op.ID) {
		op.deferredBy = errAwaitsPrerequisite
		return op, nil
	}
	got, err := p.applier.create(ctx, op.resource, op.request, true)
	answered := request{want: op.want, object: op.request.object}.withResponseWarnings(got, p.survey.server)
	op.warnings = slices.Concat(op.warnings, answered.warnings)
	allocatedToOldObject := op.liveMeta != nil && apierr.Classify(err) == apierr.Allocated
	if err == nil || apierrors.IsAlreadyExists(err) || allocatedToOldObject {
		return op, nil
	}
	return p.deferOrFail(op, apierr.Explain(err))
}

// deferOrFail handles a failed dry run. It defers the dry run if the failure depends on anything other than the object
// itself. Once the whole plan is known, reviewDeferrals checks whether the plan can really resolve the failure.
func (p planner) deferOrFail(op operation, rejection error) (operation, error) {
	switch kind := apierr.Classify(rejection); {
	case kind == apierr.Unauthorized && p.options.Preview && apierrors.IsForbidden(rejection):
		op.approximate = true
	case len(apierr.ImmutableFields(rejection)) > 0:
		return op, rejection
	case isTemporary(rejection) || kind == apierr.NoDryRun || dependsOnOtherObjects(rejection):
		op.deferredBy = rejection
	default:
		return op, rejection
	}
	return op, nil
}

// dependsOnOtherObjects reports whether changing another object, such as a quota or a Role, could resolve the rejection.
func dependsOnOtherObjects(rejection error) bool {
	return apierr.BlamesPodResources(rejection) || slices.Contains([]apierr.Kind{
		apierr.Unauthorized, apierr.NoNamespace, apierr.Forbidden, apierr.PolicyDenied, apierr.WebhookDenied, apierr.Allocated,
	}, apierr.Classify(rejection))
}

func (p planner) lacksNamespace(op operation) bool {
	return apierr.Classify(op.deferredBy) == apierr.NoNamespace || p.pending.namespaces.Has(op.Namespace) && !p.pending.kinds.Has(op.GroupKind())
}

// validateInDefaultNamespace validates an object whose namespace does not exist yet, with a dry run in the default
// namespace. Only validation errors and dropped fields are used, because quotas and policies differ between namespaces.
func (p planner) validateInDefaultNamespace(ctx context.Context, op operation) (operation, error) {
	stored, err := p.applier.dryRunCreateIn(ctx, op, corev1.NamespaceDefault)
	if apierr.Classify(err) == apierr.Invalid {
		return op, err
	}
	op.request = op.request.withDroppedFieldWarnings(stored, p.survey.server)
	return op, nil
}
