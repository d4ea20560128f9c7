package health

import (
	"cmp"

	"github.com/topoform/topoform/manifest"
)

// Down reports a Deployment or StatefulSet that wants replicas and has none available.
func Down(live *manifest.Object) bool {
	kind := live.ID().GroupKind()
	return (kind == kindDeployment || kind == kindStatefulSet) && replicas(live) > 0 && count(live, "availableReplicas") == 0
}

// workload adds what the controllers of pods share: each reports the generation that it has seen, and
// some report why they cannot create a pod.
func workload(rollout func(*manifest.Object) Verdict) func(*manifest.Object, Hints) Verdict {
	return func(live *manifest.Object, _ Hints) Verdict {
		if live.Field("status", "observedGeneration") != live.GetGeneration() {
			return unobserved
		}
		verdict := rollout(live)
		if failure := conditionOf(live, "ReplicaFailure"); verdict.Status != Healthy && failure.isTrue() {
			verdict.Message = sentence(verdict.Message, failure.message())
		}
		return verdict
	}
}

// deployment never gives a final verdict. The controller carries on past its progress deadline, and after
// a return to an earlier template it keeps that condition until a pod makes progress.
func deployment(live *manifest.Object) Verdict {
	if live.Field("spec", "paused") != true {
		return kstatus(live)
	}
	// Nothing rolls out while it is paused, and one that was created so has no pods at all.
	if count(live, "replicas") == 0 || conditionOf(live, "Available").isTrue() {
		return healthy
	}
	return atLeast("Available", count(live, "availableReplicas"), replicas(live))
}

func statefulSet(live *manifest.Object) Verdict {
	verdict := scaled(live)
	if live.Text("spec", "updateStrategy", "type") != "OnDelete" {
		// A partition counts from the first ordinal, so spec.ordinals.start changes no number here.
		verdict = kstatus(live)
	}
	return cmp.Or(verdict, settled(live))
}

func daemonSet(live *manifest.Object) Verdict {
	if live.Text("spec", "updateStrategy", "type") != "OnDelete" {
		return kstatus(live)
	}
	wanted := count(live, "desiredNumberScheduled")
	return cmp.Or(
		atLeast("Current", count(live, "currentNumberScheduled"), wanted),
		atLeast("Available", count(live, "numberAvailable"), wanted),
	)
}

// replicaSet does not ask for fullyLabeledReplicas: no pod is replaced when the template gains a label.
func replicaSet(live *manifest.Object) Verdict {
	return cmp.Or(scaled(live), settled(live))
}

// scaled asks for the wanted number of ready pods, of whichever revision.
func scaled(live *manifest.Object) Verdict {
	if extra := count(live, "replicas") - replicas(live); extra > 0 {
		return progressing("Pending termination: %d", extra)
	}
	return atLeast("Ready", count(live, "readyReplicas"), replicas(live))
}

// settled asks that the pods have been ready for minReadySeconds.
func settled(live *manifest.Object) Verdict {
	if seconds, _ := live.Field("spec", "minReadySeconds").(int64); seconds == 0 {
		return healthy
	}
	return atLeast("Available", count(live, "availableReplicas"), replicas(live))
}

func atLeast(what string, have, want int64) Verdict {
	if have < want {
		return progressing("%s: %d/%d", what, have, want)
	}
	return healthy
}

// replicas returns spec.replicas, which defaults to 1.
func replicas(live *manifest.Object) int64 {
	if wanted, set := live.Field("spec", "replicas").(int64); set {
		return wanted
	}
	return 1
}

// count returns a number of the status, where 0 is left out.
func count(live *manifest.Object, field string) int64 {
	number, _ := live.Field("status", field).(int64)
	return number
}
