package apply

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
)

// stage orders objects by what they depend on. Those of one stage are written concurrently.
type stage int

const (
	// stageFoundations holds and defines the rest.
	stageFoundations stage = iota
	// stageLimits decides what else is admitted.
	stageLimits
	// stageConfig is what pods refer to, and what must be in force before they start.
	stageConfig
	// stageBindings needs roles and service accounts.
	stageBindings
	stageWorkloads
	// stageCustom comes after the controllers that act on it, and is deleted before them.
	stageCustom
	// stageInterceptors comes last, or the release would wait on pods that it has yet to create.
	stageInterceptors
	// stagePrune is for what has left the chart.
	stagePrune
)

// stageOf takes a nil object where only the ID is known.
func stageOf(id manifest.ID, object *manifest.Object) stage {
	switch kind := id.GroupKind(); {
	case isFoundation(id):
		return stageFoundations
	case kind == kindAPIService || kind.Group == groupAdmission:
		return stageInterceptors
	case !kinds.BuiltIn(kind):
		return stageCustom
	case kind.Kind == "LimitRange" || kind.Kind == "ResourceQuota":
		return stageLimits
	case kind == kindRoleBinding || kind == kindClusterRoleBinding,
		kind == kindSecret && object != nil && object.Text("type") == string(corev1.SecretTypeServiceAccountToken),
		kind == kindClaim: // A claim's class is settled when it is created.
		return stageBindings
	case kind.Group == "apps" || kind.Group == "batch" || kind.Group == "autoscaling",
		kind == kindPod || kind.Kind == "ReplicationController" || kind.Kind == "Ingress":
		return stageWorkloads
	default:
		return stageConfig
	}
}

func isFoundation(id manifest.ID) bool {
	return id.GroupKind() == kindNamespace || id.GroupKind() == kinds.CRD
}

func inStage(operations []operation, wanted stage) []operation {
	return filter(operations, func(op operation) bool { return op.stage == wanted })
}

// applySteps puts an install, an upgrade or a rollback in order.
func (d draft) applySteps(options Options) []step {
	// Hooks may need a Namespace, and Helm gives them the crds/ folder.
	early, late := partition(d.objects, func(op operation) bool {
		return isFoundation(op.ID) && (len(d.before) == 0 || op.want.fromCRDs || op.GroupKind() == kindNamespace)
	})
	steps := writeSteps(early, nil)
	steps = append(steps, step{kind: stepHooks, operations: d.before, event: options.Before})
	if slices.ContainsFunc(d.before, func(hook operation) bool { return isWork(hook.ID) }) {
		steps = append(steps, step{kind: stepFindDeleted, operations: filter(late, func(op operation) bool { return op.meta != nil })})
	}
	steps = append(steps, writeSteps(inStage(late, stageFoundations), nil)...)

	// As much as can be is judged before anything but a foundation is written.
	rest := filter(late, func(op operation) bool { return op.stage != stageFoundations })
	steps = append(steps, step{kind: stepDryRun, operations: filter(rest, operation.isOpen)})
	// Pods get their new labels before a Service selects by them.
	steps = append(steps, step{kind: stepMigrate, operations: filter(rest, func(op operation) bool { return op.GroupKind() == kindStatefulSet })})
	for stage := stageLimits; stage < stagePrune; stage++ {
		steps = append(steps, step{kind: stepFound, operations: filter(inStage(rest, stage), operation.foundsMembership)})
		steps = append(steps, writeSteps(inStage(rest, stage), inStage(d.leaving, stage))...)
	}

	wait := step{kind: stepWait, operations: d.objects}
	steps = append(steps, step{kind: stepDeletePods, operations: d.brokenPods}, step{kind: stepReportWritten}, step{kind: stepResize, operations: d.resizes})
	if len(d.after) > 0 {
		steps = append(steps,
			step{kind: stepWait, operations: d.objects, event: options.After},
			step{kind: stepHooks, operations: d.after, event: options.After})
	}
	return append(steps, wait,
		step{kind: stepHooks, operations: d.tests, event: manifest.Test},
		step{kind: stepPrune, operations: inStage(d.leaving, stagePrune)})
}

// longestChain bounds how many objects of one stage may each be refused until the one before exists.
const longestChain = 5

// writeSteps writes one stage. What is still open when its turn comes waits for the rest of the stage, which may hold
// the webhook's own fix, or the object that it asks for.
func writeSteps(objects, predecessors []operation) []step {
	open := filter(objects, operation.isOpen)
	last, first := partition(predecessors, func(op operation) bool { return op.outlastsStage })
	steps := []step{{kind: stepDryRun, operations: open}, {kind: stepRemove, operations: first}, {kind: stepWrite, operations: objects}}
	for range min(len(open), longestChain) - 1 {
		steps = append(steps, step{kind: stepDryRun, operations: open}, step{kind: stepWrite, operations: open})
	}
	return append(steps, step{kind: stepLastDryRun, operations: objects}, step{kind: stepWrite, operations: objects}, step{kind: stepRemove, operations: last})
}

// deleteSteps keeps what earlier hooks have left, such as a service account, until the last hook has run.
func (d draft) deleteSteps(options Options) []step {
	hooked, objects := partition(d.leaving, func(op operation) bool { return op.was.Role == Hooked })
	return []step{
		{kind: stepHooks, operations: d.before, event: options.Before},
		{kind: stepPrune, operations: objects},
		{kind: stepHooks, operations: d.after, event: options.After},
		{kind: stepPrune, operations: hooked},
	}
}
