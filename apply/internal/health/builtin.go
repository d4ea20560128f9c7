package health

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
)

var (
	kindDeployment  = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	kindJob         = schema.GroupKind{Group: "batch", Kind: "Job"}
	kindStatefulSet = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
)

// builtInRules has a rule for each built-in kind that is not healthy as soon as it exists.
var builtInRules = map[schema.GroupKind]func(*manifest.Object, Hints) Verdict{
	kindDeployment:                      workloadRule(deploymentVerdict),
	kindStatefulSet:                     workloadRule(statefulSetVerdict),
	{Group: "apps", Kind: "DaemonSet"}:  workloadRule(daemonSetVerdict),
	{Group: "apps", Kind: "ReplicaSet"}: workloadRule(replicaSetVerdict),
	{Kind: "ReplicationController"}:     workloadRule(replicaSetVerdict),

	kindJob:                         jobVerdict,
	{Kind: "Pod"}:                   podVerdict,
	{Kind: "PersistentVolumeClaim"}: claimVerdict,
	kinds.CRD:                       crdVerdict,

	{Group: "apiregistration.k8s.io", Kind: "APIService"}: apiServiceVerdict,
}

// kstatusVerdict asks the kstatus library. The rules call it only for the cases that it judges correctly.
func kstatusVerdict(live *manifest.Object) Verdict {
	result, err := status.Compute(&live.Unstructured)
	switch {
	case err != nil:
		return progressing("%v", err)
	case result.Status == status.CurrentStatus:
		return healthy
	case result.Status == status.FailedStatus:
		return Verdict{Status: Failed, Message: result.Message}
	default:
		return progressing("%s", result.Message)
	}
}

func jobVerdict(live *manifest.Object, _ Hints) Verdict {
	// A failing Job gets FailureTarget first, and Failed only after its last pod has stopped.
	for _, name := range []string{"Failed", "FailureTarget"} {
		if failure := conditionOf(live, name); failure.isTrue() {
			return Verdict{Status: Failed, Message: joinMessage("Job Failed", failure.reason(), failure.message()), Final: true}
		}
	}
	switch {
	case conditionOf(live, "Complete").isTrue():
		return healthy
	case live.Field("spec", "suspend") == true:
		return unknown("it is suspended")
	case live.Field("spec", "parallelism") == int64(0) && live.Field("spec", "completions") != int64(0):
		return unknown("it runs no pods while its parallelism is 0")
	case live.Field("status", "startTime") == nil:
		return progressing("Job not started")
	default:
		return progressing("not complete: %d active, %d succeeded, %d failed", statusCount(live, "active"), statusCount(live, "succeeded"), statusCount(live, "failed"))
	}
}

func podVerdict(live *manifest.Object, _ Hints) Verdict {
	pod, err := manifest.As[corev1.Pod](live)
	if err != nil {
		return unknown("%v", err)
	}
	switch pod.Status.Phase {
	case corev1.PodSucceeded:
		return healthy
	case corev1.PodFailed:
		return Verdict{Status: Failed, Message: joinMessage("the pod failed", PodTrouble(*pod)), Final: true}
	}
	verdict := kstatusVerdict(live)
	if verdict.Status != Healthy {
		verdict.Message = cmp.Or(PodTrouble(*pod), verdict.Message)
	}
	return verdict
}

func claimVerdict(live *manifest.Object, hints Hints) Verdict {
	// A claim with a volumeName binds immediately. Otherwise its class may wait for a pod, which may never come.
	unused := live.Text("status", "phase") == "Pending" && live.Text("spec", "volumeName") == ""
	switch {
	case live.Text("status", "phase") == "Lost":
		return Verdict{Status: Failed, Message: "its volume is lost"}
	case unused && hints.BindsOnFirstUse != nil && hints.BindsOnFirstUse():
		return healthy
	default:
		return kstatusVerdict(live)
	}
}

func crdVerdict(live *manifest.Object, _ Hints) Verdict {
	return kstatusVerdict(live)
}

func apiServiceVerdict(live *manifest.Object, _ Hints) Verdict {
	if available := conditionOf(live, "Available"); !available.isTrue() {
		return progressing("%s", joinMessage("it is not Available", available.message()))
	}
	return healthy
}
