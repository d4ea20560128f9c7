package health

import (
	"cmp"

	"github.com/topoform/topoform/manifest"
)

// Down reports whether a Deployment or a StatefulSet wants replicas and has none available.
func Down(live *manifest.Object) bool {
	kind := live.ID().GroupKind()
	return (kind == kindDeployment || kind == kindStatefulSet) && desiredReplicas(live) > 0 && statusCount(live, "availableReplicas") == 0
}

// workloadRule wraps a rollout check with what all workloads share: the status must be of the current generation, and a
// ReplicaFailure condition explains why pods cannot be created.
func workloadRule(rollout func(*manifest.Object) Verdict) func(*manifest.Object, Hints) Verdict {
	return func(live *manifest.Object, _ Hints) Verdict {
		if live.Field("status", "observedGeneration") != live.GetGeneration() {
			return unobserved
		}
		verdict := rollout(live)
		if failure := conditionOf(live, "ReplicaFailure"); verdict.Status != Healthy && failure.isTrue() {
			verdict.Message = joinMessage(verdict.Message, failure.message())
		}
		return verdict
	}
}

// deploymentVerdict never returns a final failure. The controller keeps trying after the progress deadline, and after a
// rollback it keeps the ProgressDeadlineExceeded condition until a pod makes progress.
func deploymentVerdict(live *manifest.Object) Verdict {
	if live.Field("spec", "paused") != true {
		return kstatusVerdict(live)
	}
	// A paused Deployment does not roll out, and has no pods at all if it was created paused.
	if statusCount(live, "replicas") == 0 || conditionOf(live, "Available").isTrue() {
		return healthy
	}
	return atLeast("Available", statusCount(live, "availableReplicas"), desiredReplicas(live))
}

func statefulSetVerdict(live *manifest.Object) Verdict {
	verdict := readyReplicasVerdict(live)
	if live.Text("spec", "updateStrategy", "type") != "OnDelete" {
		// A partition is relative to the first ordinal, so kstatus is also right when spec.ordinals.start is set.
		verdict = kstatusVerdict(live)
	}
	return cmp.Or(verdict, minReadySecondsVerdict(live))
}

func daemonSetVerdict(live *manifest.Object) Verdict {
	if live.Text("spec", "updateStrategy", "type") != "OnDelete" {
		return kstatusVerdict(live)
	}
	wanted := statusCount(live, "desiredNumberScheduled")
	return cmp.Or(
		atLeast("Current", statusCount(live, "currentNumberScheduled"), wanted),
		atLeast("Available", statusCount(live, "numberAvailable"), wanted),
	)
}

// replicaSetVerdict ignores fullyLabeledReplicas, because a ReplicaSet does not replace its pods when its template
// gains a label.
func replicaSetVerdict(live *manifest.Object) Verdict {
	return cmp.Or(readyReplicasVerdict(live), minReadySecondsVerdict(live))
}

// readyReplicasVerdict requires the desired number of ready pods, of any revision.
func readyReplicasVerdict(live *manifest.Object) Verdict {
	if extra := statusCount(live, "replicas") - desiredReplicas(live); extra > 0 {
		return progressing("Pending termination: %d", extra)
	}
	return atLeast("Ready", statusCount(live, "readyReplicas"), desiredReplicas(live))
}

// minReadySecondsVerdict requires that the pods have been ready for minReadySeconds.
func minReadySecondsVerdict(live *manifest.Object) Verdict {
	if seconds, _ := live.Field("spec", "minReadySeconds").(int64); seconds == 0 {
		return healthy
	}
	return atLeast("Available", statusCount(live, "availableReplicas"), desiredReplicas(live))
}

func atLeast(what string, have, want int64) Verdict {
	if have < want {
		return progressing("%s: %d/%d", what, have, want)
	}
	return healthy
}

// desiredReplicas returns spec.replicas, which defaults to 1.
func desiredReplicas(live *manifest.Object) int64 {
	if wanted, set := live.Field("spec", "replicas").(int64); set {
		return wanted
	}
	return 1
}

// statusCount returns a number from the status, or 0 if it is omitted.
func statusCount(live *manifest.Object, field string) int64 {
	number, _ := live.Field("status", field).(int64)
	return number
}
