package apply

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/topoform/topoform/internal/kube/apierr"
	"github.com/topoform/topoform/manifest"
)

// Unjudged returns the new objects and hooks of a first install that have had no dry run. They are not copies.
func (p *Plan) Unjudged() []*manifest.Object {
	var objects []*manifest.Object
	for _, op := range p.unjudged() {
		objects = append(objects, op.want.Object)
	}
	return objects
}

func (p *Plan) unjudged() (operations []operation) {
	seen := map[*desiredObject]bool{}
	for _, s := range p.steps {
		for _, op := range s.operations {
			untried := !p.options.Upgrade && (op.isOpen() || !p.options.Preview)
			if (op.Action == Create || op.Action == RunHook) && untried && !seen[op.want] {
				seen[op.want], operations = true, append(operations, op)
			}
		}
	}
	return operations
}

// Confirm refuses those of [Plan.Unjudged] that are suspected, each of its fault or with nil of any, and really invalid.
// Each gets a dry run, since a mutating webhook may yet mend it. Only for a kind that is not served yet is the
// suspicion enough.
func (a *Applier) Confirm(ctx context.Context, plan *Plan, suspects map[*manifest.Object]error) error {
	var written []operation
	for _, s := range plan.steps {
		written = append(written, filter(s.operations, func(op operation) bool { return op.writes() || op.Action == RunHook })...)
	}
	pending := foundationsOf(a.Ahead, written)
	bringsMutation := slices.ContainsFunc(written, func(op operation) bool {
		return op.Group == groupAdmission && (op.Kind == "MutatingWebhookConfiguration" || op.Kind == "MutatingAdmissionPolicy")
	})
	return a.masked(each(ctx, plan.unjudged(), func(op operation) error {
		fault, suspected := suspects[op.want.Object]
		_, served := a.API.Resource(op.GroupKind().WithVersion(""))
		switch {
		case !suspected, op.resource.Resource == "":
			return nil
		case op.Action == RunHook && bringsMutation: // That may be in force by the time the hook runs.
			return nil
		case !served:
			return op.failure(fault)
		case pending.kinds.Has(op.GroupKind()): // It would be judged by the old schema.
			return nil
		}
		_, refusal := a.tryAsNew(ctx, op, op.Namespace)
		if apierr.Classify(refusal) == apierr.NoNamespace {
			_, refusal = a.tryAsNew(ctx, op, corev1.NamespaceDefault)
		}
		if apierr.Classify(refusal) != apierr.Invalid || dependsOnOtherObjects(refusal) {
			return nil
		}
		return op.failure(cmp.Or(fault, refusal))
	}))
}

// tryAsNew makes a dry run of creating the object in a namespace, which leaves alone any namesake there.
func (a *Applier) tryAsNew(ctx context.Context, op operation, namespace string) (stored []byte, err error) {
	moved := op.request
	moved.object, moved.live, moved.overwrite = moved.object.Clone(), nil, true
	moved.object.SetNamespace(namespace)
	_, stored, err = a.send(ctx, op.resource, moved, true)
	return stored, err
}
