// Package scaling judges from rendered objects whether a workload can run more than one replica.
//
// A second replica of some programs corrupts data or does their work twice, and no field of a manifest says which. So a
// workload is [Safe] only if there is evidence, such as leader election or an autoscaler, and is [Unproven] otherwise.
// [Release.Judge] lists the rules in order. The adapt command and wildcard fit rules use them.
package scaling

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/topoform/topoform/internal/inspect/podspec"
	"github.com/topoform/topoform/internal/inspect/workload"
	"github.com/topoform/topoform/manifest"
)

// Safety says whether a workload can run more replicas.
type Safety int

const (
	// Unproven means that there is no evidence either way.
	Unproven Safety = iota
	// Safe means that there is evidence that replicas can run side by side.
	Safe
	// Singleton means that there is evidence that the workload must run alone.
	Singleton
	// Stateful means that the workload holds data which another replica would lack or corrupt.
	Stateful
)

// Verdict is the judgement of one workload.
type Verdict struct {
	Safety Safety
	// Reason gives the evidence, or says what is missing, as a clause: "it elects a leader (--leader-elect)".
	Reason string
}

// ChartOptions says what a chart's values could add to a workload. The zero value is for a caller that has only the
// objects.
type ChartOptions struct {
	// Autoscaler, Budget and Claim are each the path of a value that gives the workload one, or empty.
	Autoscaler, Budget, Claim string
	// FixedCount is set if no value changes the replica count.
	FixedCount bool
}

// Release is the objects that are rendered together.
type Release struct {
	// Set must have been read from Objects.
	Set     *workload.Set
	Objects []*manifest.Object
}

// evidence is one workload, with everything that the rules look at.
type evidence struct {
	Release
	*workload.Workload

	options ChartOptions
	// pod is empty if the workload has no pod template.
	pod         corev1.PodSpec
	permissions permissions
}

func (r Release) evidenceFor(w *workload.Workload) *evidence {
	e := &evidence{Release: r, Workload: w}
	if template := podspec.Of(w.AsPod()); template != nil {
		e.pod = template.Spec
	}
	return e
}

// Judge returns the verdict on one of the release's workloads.
func (r Release) Judge(w *workload.Workload, options ChartOptions) Verdict {
	e := r.evidenceFor(w)
	e.options = options
	e.permissions = e.readPermissions()

	// The first rule that returns a reason decides.
	for _, rule := range []struct {
		safety Safety
		reason func() string
	}{
		{Unproven, func() string { return e.Unknown }},
		{Stateful, e.holdsState},
		{Unproven, e.hasNoCount},
		{Safe, e.isReplicated},
		{Singleton, e.electionIsOff},
		{Singleton, e.isFixedSingleton},
		{Safe, e.electionIsOn},
		{Singleton, e.usesRecreate},
		{Safe, e.takesLease},
		{Safe, e.hasAutoscaler},
		{Safe, e.servesUnderBudget},
	} {
		if reason := rule.reason(); reason != "" {
			return Verdict{rule.safety, reason}
		}
	}
	return Verdict{Unproven, e.describeMissingEvidence()}
}

func (e *evidence) holdsState() string {
	if e.Is("StatefulSet") {
		return "it is a StatefulSet"
	}
	if e.RunsAsStatefulSet() {
		return "its operator runs it as a StatefulSet"
	}
	if claims := e.Claims(); len(claims) > 0 {
		return "it mounts the claim " + claims[0]
	}
	for _, volume := range e.Volumes() {
		if outlivesPod(volume.VolumeSource) && e.writesTo(volume.Name) {
			return fmt.Sprintf("it writes to the volume %s, which outlives its pods", volume.Name)
		}
	}
	switch {
	case e.options.Claim != "":
		return "it keeps data in a volume that " + e.options.Claim + " would turn into a claim"
	case e.Replicated() && !e.Stateless():
		return "its pods hold state"
	}
	return ""
}

func outlivesPod(v corev1.VolumeSource) bool {
	v.EmptyDir, v.Ephemeral, v.CSI, v.Image = nil, nil, nil, nil
	v.ConfigMap, v.Secret, v.Projected, v.DownwardAPI = nil, nil, nil, nil
	return v != corev1.VolumeSource{}
}

func (e *evidence) writesTo(volume string) bool {
	return slices.ContainsFunc(e.pod.Containers, func(c corev1.Container) bool {
		return slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume && !m.ReadOnly })
	})
}

func (e *evidence) hasNoCount() string {
	switch {
	case !e.Replicated():
		return "a " + e.GetKind() + " has no count of replicas"
	case e.IsHook():
		return "it is a hook"
	case e.Replicas == 0:
		return "it is scaled to zero"
	}
	return ""
}

func (e *evidence) isReplicated() string {
	switch {
	case e.Autoscaled && e.MaxReplicas > 1:
		return fmt.Sprintf("an autoscaler runs up to %d replicas of it", e.MaxReplicas)
	case e.Replicas > 1:
		return fmt.Sprintf("it runs %d replicas already", e.Replicas)
	}
	return ""
}

// isFixedSingleton takes precedence over leader election. Some programs use the election only as a lock, and their
// standby pods never become ready.
func (e *evidence) isFixedSingleton() string {
	if !e.options.FixedCount {
		return ""
	}
	return e.usesRecreate()
}

func (e *evidence) usesRecreate() string {
	if e.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		return "its strategy is Recreate, so that two of its pods never run at once"
	}
	return ""
}

// hasAutoscaler does not count an autoscaler for a controller that serves no requests, since that has no load to share.
func (e *evidence) hasAutoscaler() string {
	if e.options.Autoscaler != "" && (!e.permissions.isController || len(e.services()) > 0) {
		return "the chart has an autoscaler for it (" + e.options.Autoscaler + ")"
	}
	return ""
}

// servesUnderBudget counts a budget as evidence only for a server. Many charts give a budget to every workload,
// including controllers whose replicas would all do the same work.
func (e *evidence) servesUnderBudget() string {
	switch budget := e.budget(); {
	case budget == "" || e.options.FixedCount:
		return ""
	case e.servesAPIServer():
		return "it is called by the apiserver, and the chart has a PodDisruptionBudget for it (" + budget + ")"
	case len(e.services()) > 0 && !e.permissions.isController && !e.isNamedLikeCoordinator():
		return "it is behind a Service, and the chart has a PodDisruptionBudget for it (" + budget + ")"
	}
	return ""
}

// isNamedLikeCoordinator reports whether the name suggests the one component that directs the others. It is behind a
// Service like any server, but a second one would split the cluster in two.
func (e *evidence) isNamedLikeCoordinator() bool {
	roles := []string{"master", "primary", "leader", "coordinator", "manager", "controller", "scheduler", "compactor"}
	return slices.ContainsFunc(roles, func(role string) bool { return strings.HasSuffix(e.GetName(), role) })
}

func (e *evidence) budget() string {
	if budgets := e.Set.BudgetsOf(e.Workload); len(budgets) > 0 && e.options.Budget == "" {
		return budgets[0].ID().String()
	}
	return e.options.Budget
}

func (e *evidence) describeMissingEvidence() string {
	switch {
	case e.options.FixedCount:
		return "no value changes its count, and it shows neither leader election nor an autoscaler"
	case e.permissions.isController:
		return "it watches or changes the cluster's objects, and shows no leader election"
	case e.budget() != "" && e.isNamedLikeCoordinator():
		return "its name suggests that it coordinates other components, and it shows neither leader election nor an autoscaler"
	case e.budget() != "":
		return "it is behind no Service, and shows neither leader election nor an autoscaler"
	}
	return "it shows no leader election, autoscaler or budget"
}
