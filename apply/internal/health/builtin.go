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

// builtIn has a rule for each of Kubernetes' own kinds that takes time to work.
var builtIn = map[schema.GroupKind]func(*manifest.Object, Hints) Verdict{
	kindDeployment:                      workload(deployment),
	kindStatefulSet:                     workload(statefulSet),
	{Group: "apps", Kind: "DaemonSet"}:  workload(daemonSet),
	{Group: "apps", Kind: "ReplicaSet"}: workload(replicaSet),
	{Kind: "ReplicationController"}:     workload(replicaSet),

	kindJob:                         job,
	{Kind: "Pod"}:                   barePod,
	{Kind: "PersistentVolumeClaim"}: claim,
	kinds.CRD:                       crd,

	{Group: "apiregistration.k8s.io", Kind: "APIService"}: apiService,
}

// kstatus is the verdict of the library of that name, for the cases that it gets right.
func kstatus(live *manifest.Object) Verdict {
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

func job(live *manifest.Object, _ Hints) Verdict {
	// FailureTarget comes first, and Failed only once the last pod has stopped.
	for _, name := range []string{"Failed", "FailureTarget"} {
		if failure := conditionOf(live, name); failure.isTrue() {
			return Verdict{Status: Failed, Message: sentence("Job Failed", failure.reason(), failure.message()), Final: true}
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
		return progressing("not complete: %d active, %d succeeded, %d failed", count(live, "active"), count(live, "succeeded"), count(live, "failed"))
	}
}

func barePod(live *manifest.Object, _ Hints) Verdict {
	pod, err := manifest.As[corev1.Pod](live)
	if err != nil {
		return unknown("%v", err)
	}
	switch pod.Status.Phase {
	case corev1.PodSucceeded:
		return healthy
	case corev1.PodFailed:
		return Verdict{Status: Failed, Message: sentence("the pod failed", PodTrouble(*pod)), Final: true}
	}
	verdict := kstatus(live)
	if verdict.Status != Healthy {
		verdict.Message = cmp.Or(PodTrouble(*pod), verdict.Message)
	}
	return verdict
}

func claim(live *manifest.Object, hints Hints) Verdict {
	// A claim that names its volume is bound at once, whatever its class. Any other may never be mounted.
	unused := live.Text("status", "phase") == "Pending" && live.Text("spec", "volumeName") == ""
	switch {
	case live.Text("status", "phase") == "Lost":
		return Verdict{Status: Failed, Message: "its volume is lost"}
	case unused && hints.BindsOnFirstUse != nil && hints.BindsOnFirstUse():
		return healthy
	default:
		return kstatus(live)
	}
}

func crd(live *manifest.Object, _ Hints) Verdict {
	return kstatus(live)
}

func apiService(live *manifest.Object, _ Hints) Verdict {
	if available := conditionOf(live, "Available"); !available.isTrue() {
		return progressing("%s", sentence("it is not Available", available.message()))
	}
	return healthy
}
