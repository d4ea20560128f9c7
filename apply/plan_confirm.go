package apply

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/topoform/topoform/internal/kube/apierr"
	"github.com/topoform/topoform/manifest"
)

// NotValidated returns the new objects and hooks of a first install that have had no dry run. The caller can validate them
// locally, and pass those that look invalid to [Applier.Confirm]. They are not copies.
func (p *Plan) NotValidated() []*manifest.Object {
	var objects []*manifest.Object
	for _, op := range p.withoutDryRun() {
		objects = append(objects, op.want.Object)
	}
	return objects
}

func (p *Plan) withoutDryRun() (operations []operation) {
	seen := map[*desiredObject]bool{}
	for _, s := range p.steps {
		for _, op := range s.operations {
			isNew := op.Action == Create || op.Action == RunHook
			skippedDryRun := !p.options.Upgrade && (op.isDeferred() || !p.options.Preview)
			if isNew && skippedDryRun && !seen[op.want] {
				seen[op.want] = true
				operations = append(operations, op)
			}
		}
	}
	return operations
}

// Confirm asks the apiserver about those objects of [Plan.NotValidated] that look invalid, and returns an error for each that
// really is. suspects maps each object to the problem that local validation found, or to nil if it has no specific one.
//
// A dry run is needed because a mutating webhook may fix the object. Only for a kind that is not served yet is the local
// result enough.
func (a *Applier) Confirm(ctx context.Context, plan *Plan, suspects map[*manifest.Object]error) error {
	var written []operation
	for _, s := range plan.steps {
		written = append(written, filter(s.operations, func(op operation) bool { return op.writes() || op.Action == RunHook })...)
	}
	pending := pendingPrerequisites(a.Ahead, written)
	installsMutation := slices.ContainsFunc(written, operation.isMutatingAdmission)
	// Ordinary webhook configurations are written last, but a pre hook precedes all objects.
	mutatesEarly := slices.ContainsFunc(written, func(op operation) bool {
		return op.isMutatingAdmission() && op.Action == RunHook && op.want.RunsAt(plan.options.Before)
	})
	return a.maskError(forEach(ctx, plan.withoutDryRun(), func(op operation) error {
		problem, suspected := suspects[op.want.Object]
		_, served := a.API.Resource(op.GroupKind().WithVersion(""))
		switch {
		case !suspected, op.resource.Resource == "":
			return nil
		case mutatesEarly, op.Action == RunHook && installsMutation: // The chart's own webhook may fix it when it is written.
			return nil
		case !served:
			return op.wrapError(problem)
		case pending.kinds.Has(op.GroupKind()): // A dry run would be validated against the CRD's old schema.
			return nil
		}
		_, rejection := a.dryRunCreateIn(ctx, op, op.Namespace)
		if apierr.Classify(rejection) == apierr.NoNamespace {
			_, rejection = a.dryRunCreateIn(ctx, op, corev1.NamespaceDefault)
		}
		if apierr.Classify(rejection) != apierr.Invalid || dependsOnOtherObjects(rejection) {
			return nil
		}
		return op.wrapError(cmp.Or(problem, rejection))
	}))
}

func (op operation) isMutatingAdmission() bool {
	return op.Group == groupAdmission && (op.Kind == "MutatingWebhookConfiguration" || op.Kind == "MutatingAdmissionPolicy")
}

// dryRunCreateIn sends a dry run that creates the object in the given namespace. It uses a plain create, so that the
// object is not merged with an existing object of the same name.
func (a *Applier) dryRunCreateIn(ctx context.Context, op operation, namespace string) (stored []byte, err error) {
	moved := op.request
	moved.object = moved.object.Clone()
	moved.live = nil
	moved.overwrite = true
	moved.object.SetNamespace(namespace)
	_, stored, err = a.send(ctx, op.resource, moved, true)
	return stored, err
}
