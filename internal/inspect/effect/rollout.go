package effect

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/topoform/topoform/internal/inspect/immutable"
	"github.com/topoform/topoform/topology"
)

// rollout is how a controller takes a workload's pods to a new template.
type rollout struct {
	// pods is how many the workload runs, and replaced how many of those are replaced without anyone's help.
	pods, replaced int
	// unavailable is how many may be down at a time. At zero, a new pod starts before an old one stops.
	unavailable int
	// why says what sets that number, and fix how to lower it.
	why, fix string
}

// manyNodes stands for a number of nodes that is not known.
const manyNodes = 1000

// rollout takes the number of nodes that a DaemonSet runs on.
func (s subject) rollout(nodes int) rollout {
	r := rollout{pods: s.Replicas}
	switch s.GetKind() {
	case "Deployment":
		r = s.deploymentRollout()
	case "StatefulSet":
		r = s.statefulSetRollout()
	case "DaemonSet":
		r = s.daemonSetRollout(nodes)
	}
	if s.isRecreated() {
		r.replaced, r.unavailable, r.why, r.fix = r.pods, r.pods, "it has to be deleted and created again", ""
	}
	return r
}

func (s subject) isRecreated() bool {
	return s.before != nil && s.before != s.after && len(immutable.Changed(s.before, s.after)) > 0
}

func (s subject) deploymentRollout() rollout {
	r := rollout{pods: s.Replicas, replaced: s.Replicas}
	if s.Field("spec", "paused") == true {
		r.replaced = 0
	}
	if s.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		r.unavailable, r.why = r.pods, "the strategy Recreate stops every pod before it starts a new one"
		if s.Stateless() {
			r.fix = "use the strategy RollingUpdate, if two versions can run side by side"
		}
		return r
	}
	r.unavailable = s.amount("strategy", "maxUnavailable", "25%", r.pods, false)
	if s.amount("strategy", "maxSurge", "25%", r.pods, true) == 0 {
		r.unavailable = max(r.unavailable, 1) // The controller has to start somewhere.
	}
	r.why = fmt.Sprintf("it has %s, and its rolling update may take %d down at once", count(r.pods, "replica"), min(r.unavailable, r.pods))
	r.fix = "set maxUnavailable: 0 with a maxSurge, or run more replicas than may be unavailable"
	return r
}

func (s subject) statefulSetRollout() rollout {
	r := rollout{pods: s.Replicas, unavailable: max(s.amount("updateStrategy", "maxUnavailable", "1", s.Replicas, false), 1)}
	if !s.updatesOnDelete() {
		r.replaced = max(r.pods-number(s.after, 0, "spec", "updateStrategy", "rollingUpdate", "partition"), 0)
	}
	r.why = "it has 1 replica, and a StatefulSet stops a pod before it starts the new one"
	if r.pods > 1 {
		r.why, r.fix = fmt.Sprintf("its maxUnavailable covers all %d replicas", r.pods), "lower maxUnavailable"
	}
	return r
}

func (s subject) daemonSetRollout(nodes int) rollout {
	r := rollout{pods: nodes, why: "its maxUnavailable covers every node", fix: "set maxUnavailable: 0 with a maxSurge, if two pods can share a node"}
	if !s.updatesOnDelete() {
		r.replaced = nodes
	}
	if s.amount("updateStrategy", "maxSurge", "0", nodes, true) == 0 {
		r.unavailable = max(s.amount("updateStrategy", "maxUnavailable", "1", nodes, true), 1)
	}
	if nodes == 1 {
		r.why = "it runs on 1 node, where the old pod stops before the new one starts"
	}
	return r
}

func (s subject) updatesOnDelete() bool {
	return s.Text("spec", "updateStrategy", "type") == string(appsv1.OnDeleteStatefulSetStrategyType)
}

// amount works out a number or a percentage of a rolling update.
func (s subject) amount(strategy, field, fallback string, total int, roundUp bool) int {
	value := intstr.Parse(fallback)
	switch set := s.Field("spec", strategy, "rollingUpdate", field).(type) {
	case int64:
		return int(set)
	case string:
		value = intstr.Parse(set)
	}
	scaled, _ := intstr.GetScaledValueFromIntOrPercent(&value, total, roundUp) // The apiserver refuses a malformed one.
	return scaled
}

// nodes tells on how many a DaemonSet runs: by its live status, or else by the facts.
func (s subject) nodes(facts *topology.Facts) int {
	if s.before != nil && s.before.Field("status", "observedGeneration") != nil {
		return number(s.before, 0, "status", "desiredNumberScheduled")
	}
	if facts != nil {
		if pool := s.Pool(facts); !pool.Elastic && pool.Nodes > 0 {
			return pool.Nodes
		}
	}
	return manyNodes
}

// wasRunning reports whether there are pods from before the change.
func (s subject) wasRunning() bool {
	return s.old != nil && !s.Is("Job", "CronJob") && number(s.before, 1, "spec", "replicas") > 0
}
