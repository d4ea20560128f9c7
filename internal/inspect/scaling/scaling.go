// Package scaling judges from rendered objects whether a workload can run more than one replica.
//
// A second replica of the wrong program corrupts data or does its work twice, and nothing in a manifest says so
// outright. So a workload is [Safe] only on evidence, and [Unproven] without. The package reads nothing but its input.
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

// Safety is how a workload takes to more replicas.
type Safety int

const (
	// Unproven has no evidence either way.
	Unproven Safety = iota
	// Safe has evidence that its replicas can run side by side.
	Safe
	// Singleton has evidence that it must run alone.
	Singleton
	// Stateful holds data that another replica would lack or corrupt.
	Stateful
)

// Verdict is the judgement of one workload.
type Verdict struct {
	Safety Safety
	// Reason is the evidence, or what is lacking, as a clause: "it elects a leader (--leader-elect)".
	Reason string
}

// Offers is what a chart's values could make of a workload. The zero value knows nothing of them.
type Offers struct {
	// Autoscaler, Budget and Claim each name a value that gives the workload one, or are empty.
	Autoscaler, Budget, Claim string
	// FixedCount is set if no value changes its count of replicas.
	FixedCount bool
}

// Release is the objects that are rendered together.
type Release struct {
	// Set must have been read from Objects.
	Set     *workload.Set
	Objects []*manifest.Object
}

// subject is one workload, with all that bears on it.
type subject struct {
	Release
	*workload.Workload

	offers Offers
	// pod is empty for a workload that has no template of its own.
	pod    corev1.PodSpec
	rights rights
}

func (r Release) subject(w *workload.Workload) *subject {
	s := &subject{Release: r, Workload: w}
	if template := podspec.Of(w.AsPod()); template != nil {
		s.pod = template.Spec
	}
	return s
}

// Judge returns the verdict on one of the release's workloads.
func (r Release) Judge(w *workload.Workload, offers Offers) Verdict {
	s := r.subject(w)
	s.offers, s.rights = offers, s.readRights()

	// The first rule that has something to say decides.
	for _, rule := range []struct {
		safety Safety
		reason func() string
	}{
		{Unproven, func() string { return s.Unknown }},
		{Stateful, s.holdsState},
		{Unproven, s.hasNoCount},
		{Safe, s.isReplicated},
		{Singleton, s.electionIsOff},
		{Singleton, s.isPinned},
		{Safe, s.electionIsOn},
		{Singleton, s.neverOverlaps},
		{Safe, s.takesLease},
		{Safe, s.hasAutoscaler},
		{Safe, s.servesUnderBudget},
	} {
		if reason := rule.reason(); reason != "" {
			return Verdict{rule.safety, reason}
		}
	}
	return Verdict{Unproven, s.lacking()}
}

func (s *subject) holdsState() string {
	if s.Is("StatefulSet") {
		return "it is a StatefulSet"
	}
	if s.RunsAsStatefulSet() {
		return "its operator runs it as a StatefulSet"
	}
	if claims := s.Claims(); len(claims) > 0 {
		return "it mounts the claim " + claims[0]
	}
	for _, volume := range s.Volumes() {
		if outlivesPod(volume.VolumeSource) && s.writesTo(volume.Name) {
			return fmt.Sprintf("it writes to the volume %s, which outlives its pods", volume.Name)
		}
	}
	switch {
	case s.offers.Claim != "":
		return "it keeps data in a volume that " + s.offers.Claim + " would turn into a claim"
	case s.Replicated() && !s.Stateless():
		return "its pods hold state"
	}
	return ""
}

func outlivesPod(v corev1.VolumeSource) bool {
	v.EmptyDir, v.Ephemeral, v.CSI, v.Image = nil, nil, nil, nil
	v.ConfigMap, v.Secret, v.Projected, v.DownwardAPI = nil, nil, nil, nil
	return v != corev1.VolumeSource{}
}

func (s *subject) writesTo(volume string) bool {
	return slices.ContainsFunc(s.pod.Containers, func(c corev1.Container) bool {
		return slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume && !m.ReadOnly })
	})
}

func (s *subject) hasNoCount() string {
	switch {
	case !s.Replicated():
		return "a " + s.GetKind() + " has no count of replicas"
	case s.IsHook():
		return "it is a hook"
	case s.Replicas == 0:
		return "it is scaled to zero"
	}
	return ""
}

func (s *subject) isReplicated() string {
	switch {
	case s.Autoscaled && s.MaxReplicas > 1:
		return fmt.Sprintf("an autoscaler runs up to %d replicas of it", s.MaxReplicas)
	case s.Replicas > 1:
		return fmt.Sprintf("it runs %d replicas already", s.Replicas)
	}
	return ""
}

// isPinned outranks leader election, which some programs use only as a lock while their standbys are never ready.
func (s *subject) isPinned() string {
	if !s.offers.FixedCount {
		return ""
	}
	return s.neverOverlaps()
}

func (s *subject) neverOverlaps() string {
	if s.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		return "its strategy is Recreate, so that two of its pods never run at once"
	}
	return ""
}

// hasAutoscaler says nothing of a controller that no request reaches, as it has no load to share.
func (s *subject) hasAutoscaler() string {
	if s.offers.Autoscaler != "" && (!s.rights.controls || len(s.services()) > 0) {
		return "the chart has an autoscaler for it (" + s.offers.Autoscaler + ")"
	}
	return ""
}

// servesUnderBudget takes a budget for evidence only in a server. Many charts give one to every workload, and so
// to controllers that would each do the same work.
func (s *subject) servesUnderBudget() string {
	switch budget := s.budget(); {
	case budget == "" || s.offers.FixedCount:
		return ""
	case s.servesAPIServer():
		return "it answers the apiserver, and the chart has a budget for it (" + budget + ")"
	case len(s.services()) > 0 && !s.rights.controls && !s.isInCharge():
		return "it answers a Service, and the chart has a budget for it (" + budget + ")"
	}
	return ""
}

// isInCharge reports whether the name is that of the one part which directs the others. Such a part answers a Service as
// any server does, and a second one would split the cluster in two.
func (s *subject) isInCharge() bool {
	roles := []string{"master", "primary", "leader", "coordinator", "manager", "controller", "scheduler", "compactor"}
	return slices.ContainsFunc(roles, func(role string) bool { return strings.HasSuffix(s.GetName(), role) })
}

func (s *subject) budget() string {
	if budgets := s.Set.BudgetsOf(s.Workload); len(budgets) > 0 && s.offers.Budget == "" {
		return budgets[0].ID().String()
	}
	return s.offers.Budget
}

func (s *subject) lacking() string {
	switch {
	case s.offers.FixedCount:
		return "no value changes its count, and it shows neither leader election nor an autoscaler"
	case s.rights.controls:
		return "it watches or changes the cluster's objects, and shows no leader election"
	case s.budget() != "" && s.isInCharge():
		return "by its name it directs other parts, and it shows neither leader election nor an autoscaler"
	case s.budget() != "":
		return "it answers no Service, and shows neither leader election nor an autoscaler"
	}
	return "it shows no leader election, autoscaler or budget"
}
