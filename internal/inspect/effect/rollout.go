package effect

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/internal/inspect/immutable"
	"github.com/topoform/topoform/topology"
)

// rollout describes how a controller replaces a workload's pods.
type rollout struct {
	// pods is how many pods the workload runs, and replaced is how many of them the controller replaces by itself.
	pods, replaced int
	// unavailable is how many pods may be down at a time. If it is zero, a new pod starts before an old one stops.
	unavailable int
	// why explains the value of unavailable, and fix says how to lower it.
	why, fix string
}

// unknownNodeCount is used if the number of nodes is not known. It is large, so that no outage is reported on a guess.
const unknownNodeCount = 1000

// rollout describes the workload's rollout. nodes is the number of nodes that a DaemonSet runs on.
func (w workloadChange) rollout(nodes int) rollout {
	r := rollout{pods: w.Replicas}
	switch w.GetKind() {
	case "Deployment":
		r = w.deploymentRollout()
	case "StatefulSet":
		r = w.statefulSetRollout()
	case "DaemonSet":
		r = w.daemonSetRollout(nodes)
	}
	if w.isRecreated() {
		return rollout{pods: r.pods, replaced: r.pods, unavailable: r.pods, why: "it has to be deleted and created again"}
	}
	return r
}

func (w workloadChange) isRecreated() bool {
	return w.before != nil && w.before != w.after && len(immutable.Changed(w.before, w.after)) > 0
}

func (w workloadChange) deploymentRollout() rollout {
	r := rollout{pods: w.Replicas, replaced: w.Replicas}
	if w.Field("spec", "paused") == true {
		r.replaced = 0
	}
	if w.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		r.unavailable = r.pods
		r.why = "the strategy Recreate stops every pod before it starts a new one"
		if w.Stateless() {
			r.fix = "use the strategy RollingUpdate, if two versions can run side by side"
		}
		return r
	}
	r.unavailable = w.rollingUpdateAmount("strategy", "maxUnavailable", "25%", r.pods, false)
	if w.rollingUpdateAmount("strategy", "maxSurge", "25%", r.pods, true) == 0 {
		r.unavailable = max(r.unavailable, 1) // If both are zero, the controller takes one pod down.
	}
	r.why = fmt.Sprintf("it has %s, and its rolling update may take %d down at once", text.Count(r.pods, "replica"), min(r.unavailable, r.pods))
	r.fix = "set maxUnavailable: 0 with a maxSurge, or run more replicas than may be unavailable"
	return r
}

func (w workloadChange) statefulSetRollout() rollout {
	r := rollout{pods: w.Replicas, unavailable: max(w.rollingUpdateAmount("updateStrategy", "maxUnavailable", "1", w.Replicas, false), 1)}
	if !w.updatesOnDelete() {
		r.replaced = max(r.pods-intField(w.after, 0, "spec", "updateStrategy", "rollingUpdate", "partition"), 0)
	}
	r.why = "it has 1 replica, and a StatefulSet stops a pod before it starts the new one"
	if r.pods > 1 {
		r.why = fmt.Sprintf("its maxUnavailable covers all %d replicas", r.pods)
		r.fix = "lower maxUnavailable"
	}
	return r
}

func (w workloadChange) daemonSetRollout(nodes int) rollout {
	r := rollout{pods: nodes, why: "its maxUnavailable covers every node", fix: "set maxUnavailable: 0 with a maxSurge, if two pods can share a node"}
	if !w.updatesOnDelete() {
		r.replaced = nodes
	}
	if w.rollingUpdateAmount("updateStrategy", "maxSurge", "0", nodes, true) == 0 {
		r.unavailable = max(w.rollingUpdateAmount("updateStrategy", "maxUnavailable", "1", nodes, true), 1)
	}
	if nodes == 1 {
		r.why = "it runs on 1 node, where the old pod stops before the new one starts"
	}
	return r
}

func (w workloadChange) updatesOnDelete() bool {
	return w.Text("spec", "updateStrategy", "type") == string(appsv1.OnDeleteStatefulSetStrategyType)
}

// rollingUpdateAmount resolves maxSurge or maxUnavailable to a number of pods.
func (w workloadChange) rollingUpdateAmount(strategy, field, fallback string, total int, roundUp bool) int {
	value := intstr.Parse(fallback)
	switch set := w.Field("spec", strategy, "rollingUpdate", field).(type) {
	case int64:
		return int(set)
	case string:
		value = intstr.Parse(set)
	}
	scaled, _ := intstr.GetScaledValueFromIntOrPercent(&value, total, roundUp) // The apiserver rejects a malformed amount.
	return scaled
}

// daemonSetNodes returns how many nodes a DaemonSet runs on, from its live status or else from the facts.
func (w workloadChange) daemonSetNodes(facts *topology.Facts) int {
	if w.before != nil && w.before.Field("status", "observedGeneration") != nil {
		return intField(w.before, 0, "status", "desiredNumberScheduled")
	}
	if facts != nil {
		if pool := w.Pool(facts); !pool.Elastic && pool.Nodes > 0 {
			return pool.Nodes
		}
	}
	return unknownNodeCount
}

// wasRunning reports whether there are pods from before the change.
func (w workloadChange) wasRunning() bool {
	return w.oldTemplate != nil && !w.Is("Job", "CronJob") && intField(w.before, 1, "spec", "replicas") > 0
}
