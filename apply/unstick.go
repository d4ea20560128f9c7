package apply

import (
	"context"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/manifest"
)

// unstick lets a StatefulSet recover from a bad template. Its controller replaces a pod only once that is
// Ready, so a broken one would outlast the fix, or the rollback, for ever. Only pods are deleted that the
// controller means to replace, and that serve nobody.
func (a *Applier) unstick(ctx context.Context, live *manifest.Object) {
	set, err := manifest.As[appsv1.StatefulSet](live)
	if err != nil || set.Status.ObservedGeneration != set.Generation || set.Status.UpdateRevision == "" ||
		set.Spec.UpdateStrategy.Type != appsv1.RollingUpdateStatefulSetStrategyType {
		return
	}
	partition, _ := live.Field("spec", "updateStrategy", "rollingUpdate", "partition").(int64)
	for _, pod := range filter(a.podsOf(ctx, live), troubled) {
		ordinal, _ := strconv.ParseInt(strings.TrimPrefix(pod.Name, set.Name+"-"), 10, 64)
		if !metav1.IsControlledBy(&pod, set) || pod.DeletionTimestamp != nil || ordinal < partition || !outdatedAndBroken(pod, set) {
			continue
		}
		err := a.Cluster.Typed.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewPreconditionDeleteOptions(string(pod.UID)))
		if err == nil {
			a.report(Event{Message: "Pod/" + pod.Name + ": deleted, as it was broken on an outdated template"})
		} else if cluster.IgnoreNotFound(err) != nil {
			a.relay(warning(live.ID(), "pod %s is broken on an outdated template, and holds up the rollout: %v", pod.Name, err))
		}
	}
}

// outdatedAndBroken spares a pod of the last good revision that is merely starting, or recovering.
func outdatedAndBroken(pod corev1.Pod, set *appsv1.StatefulSet) bool {
	revision := pod.Labels[appsv1.StatefulSetRevisionLabel]
	return revision != set.Status.UpdateRevision && (revision != set.Status.CurrentRevision || stuck(pod))
}
