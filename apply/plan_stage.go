package apply

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
)

// stage orders objects by their dependencies. The objects of one stage are written concurrently.
type stage int

const (
	// stagePrerequisites has Namespaces and CRDs.
	stagePrerequisites stage = iota
	// stageLimits has LimitRanges and ResourceQuotas, which affect the admission of everything else.
	stageLimits
	// stageConfig has what pods refer to, and what must be in force before they start, such as a NetworkPolicy.
	stageConfig
	// stageBindings has what needs a role, a ServiceAccount or a StorageClass to exist.
	stageBindings
	stageWorkloads
	// stageCustom has custom resources. They are created after their controllers, and deleted before them.
	stageCustom
	// stageExtensions has webhook configurations, admission policies and APIServices. They come last because the pods
	// that serve them must be created first.
	stageExtensions
	// stagePrune has the obsolete objects.
	stagePrune
)

// stageOf returns the stage of an object. object may be nil if only the ID is known.
func stageOf(id manifest.ID, object *manifest.Object) stage {
	switch kind := id.GroupKind(); {
	case isPrerequisite(id):
		return stagePrerequisites
	case kind == kindAPIService || kind.Group == groupAdmission:
		return stageExtensions
	case !kinds.BuiltIn(kind):
		return stageCustom
	case kind.Kind == "LimitRange" || kind.Kind == "ResourceQuota":
		return stageLimits
	case kind == kindRoleBinding || kind == kindClusterRoleBinding,
		kind == kindSecret && object != nil && object.Text("type") == string(corev1.SecretTypeServiceAccountToken),
		kind == kindClaim: // A claim gets the default StorageClass when it is created.
		return stageBindings
	case kind.Group == "apps" || kind.Group == "batch" || kind.Group == "autoscaling",
		kind == kindPod || kind.Kind == "ReplicationController" || kind.Kind == "Ingress":
		return stageWorkloads
	default:
		return stageConfig
	}
}

func isPrerequisite(id manifest.ID) bool {
	return id.GroupKind() == kindNamespace || id.GroupKind() == kinds.CRD
}

func inStage(operations []operation, wanted stage) []operation {
	return filter(operations, func(op operation) bool { return op.stage == wanted })
}

// postponeUnusedCRDs speeds up a first install by moving the CRDs that the chart has no instances of to stageConfig, which
// still precedes all workloads. A large CRD keeps one core of the apiserver busy for hundreds of milliseconds, and the
// configuration can be written meanwhile. The apiserver also establishes CRDs one at a time, in the order of their creation,
// so the chart's custom resources no longer wait for CRDs that they do not need.
//
// It changes nothing if any object is already running, because a rejected CRD must then stop the apply before other writes.
func (d draft) postponeUnusedCRDs() []operation {
	usedKinds := sets.New[schema.GroupKind]()
	for _, op := range d.objects {
		if op.isDeferred() || op.liveMeta != nil && !isPrerequisite(op.ID) {
			return d.objects
		}
		usedKinds.Insert(op.GroupKind())
	}
	objects := slices.Clone(d.objects)
	for i, op := range objects {
		isNewCRD := op.GroupKind() == kinds.CRD && op.Action == Create
		precedesHooks := op.want.fromCRDs && len(d.preHooks) > 0
		if isNewCRD && !precedesHooks && !usedKinds.Has(kinds.DefinedBy(op.want.Object)) {
			objects[i].stage = stageConfig
		}
	}
	return objects
}

// applySteps orders the operations of an install, an upgrade or a rollback into steps.
func (d draft) applySteps(options Options) []step {
	prerequisites, rest := partition(d.objects, func(op operation) bool { return op.stage == stagePrerequisites })
	// Pre hooks may need a Namespace or, as in Helm, a CRD of the crds/ directory. Templated CRDs are written after them.
	beforeHooks, afterHooks := partition(prerequisites, func(op operation) bool {
		return len(d.preHooks) == 0 || op.want.fromCRDs || op.GroupKind() == kindNamespace
	})
	return slices.Concat(
		writeSteps(beforeHooks, nil),
		d.preHookSteps(options.Before, slices.Concat(afterHooks, rest)),
		writeSteps(afterHooks, nil),
		d.stageSteps(rest),
		d.finalSteps(options.After),
	)
}

// preHookSteps runs the pre hooks. A hook's Job may delete objects, so the unwritten objects are then checked again.
func (d draft) preHookSteps(event manifest.HookEvent, unwritten []operation) []step {
	steps := []step{{kind: stepHooks, operations: d.preHooks, event: event}}
	if slices.ContainsFunc(d.preHooks, func(hook operation) bool { return isJobOrPod(hook.ID) }) {
		existing := filter(unwritten, func(op operation) bool { return op.liveMeta != nil })
		steps = append(steps, step{kind: stepReplanDeleted, operations: existing})
	}
	return steps
}

// stageSteps writes the objects of all stages after the prerequisites.
func (d draft) stageSteps(objects []operation) []step {
	steps := []step{
		// Repeat the dry runs that waited for a prerequisite now, so that a rejection is found before anything else is written.
		{kind: stepRetryDryRun, operations: filter(objects, operation.isDeferred)},
		// Pods must have their new labels before a Service selects by them.
		{kind: stepPrepareMigration, operations: filter(objects, func(op operation) bool { return op.GroupKind() == kindStatefulSet })},
	}
	for stage := stageLimits; stage < stagePrune; stage++ {
		staged := inStage(objects, stage)
		steps = append(steps, step{kind: stepPrepareMembership, operations: filter(staged, operation.createsMembership)})
		steps = append(steps, writeSteps(staged, inStage(d.obsolete, stage))...)
	}
	return steps
}

// finalSteps follows the writes: it resizes, waits for health, runs the post hooks and the tests, and prunes.
func (d draft) finalSteps(postEvent manifest.HookEvent) []step {
	steps := []step{
		{kind: stepDeletePods, operations: d.brokenPods},
		{kind: stepReportWritten},
		{kind: stepResize, operations: d.resizes},
	}
	if len(d.postHooks) > 0 {
		steps = append(steps,
			step{kind: stepWait, operations: d.objects, event: postEvent},
			step{kind: stepHooks, operations: d.postHooks, event: postEvent})
	}
	return append(steps,
		step{kind: stepWait, operations: d.objects},
		step{kind: stepHooks, operations: d.tests, event: manifest.Test},
		step{kind: stepPrune, operations: inStage(d.obsolete, stagePrune)})
}

// maxDryRunRounds limits the length of a chain of objects in one stage, in which each is rejected until the previous exists.
const maxDryRunRounds = 5

// writeSteps returns the steps that write one stage. Objects whose dry run is still deferred are tried again after the rest
// of the stage is written, because that may fix their webhook or create an object that they need. A step that finds nothing
// left to do sends no request.
func writeSteps(objects, predecessors []operation) []step {
	deferred := filter(objects, operation.isDeferred)
	deletedLast, deletedFirst := partition(predecessors, func(op operation) bool { return op.deleteAfterSuccessor })
	steps := []step{
		{kind: stepRetryDryRun, operations: deferred},
		{kind: stepDeletePredecessors, operations: deletedFirst},
		{kind: stepWrite, operations: objects},
	}
	for range min(len(deferred), maxDryRunRounds) - 1 {
		steps = append(steps, step{kind: stepRetryDryRun, operations: deferred}, step{kind: stepWrite, operations: deferred})
	}
	return append(steps,
		step{kind: stepFinalDryRun, operations: objects},
		step{kind: stepWrite, operations: objects},
		step{kind: stepDeletePredecessors, operations: deletedLast})
}

// deleteSteps orders the deletion of a release. The objects of earlier hooks are deleted last, because a post-delete
// hook may need one of them, such as a ServiceAccount.
func (d draft) deleteSteps(options Options) []step {
	hooked, objects := partition(d.obsolete, func(op operation) bool { return op.previous.Role == Hooked })
	return []step{
		{kind: stepHooks, operations: d.preHooks, event: options.Before},
		{kind: stepPrune, operations: objects},
		{kind: stepHooks, operations: d.postHooks, event: options.After},
		{kind: stepPrune, operations: hooked},
	}
}
