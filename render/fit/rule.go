// Package fit adapts rendered objects to a cluster's topology, for charts that have no values for it.
//
// A [Rule] names some objects, and the adjustments to make to them, such as a replica count or a disruption budget.
// [Apply] takes the objects, the rules and a [Cluster], and returns the adjusted objects. It changes only the objects
// that a rule names, and their budgets.
package fit

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/topoform/topoform/manifest"
)

// Adjustment is one thing that a rule does to its targets.
type Adjustment string

// The adjustments.
const (
	// Replicas gives a Deployment the pool's replica count, with a budget and spreading to match. A target with a
	// wildcard skips the Deployments that are not shown to be safe to scale.
	Replicas Adjustment = "replicas"
	// Disruption gives a Deployment or a StatefulSet the budget and spreading for the count that it has.
	Disruption Adjustment = "disruption"
	// Evictable lets a drain and the cluster autoscaler move a workload's pods.
	Evictable Adjustment = "evictable"
	// TrafficDistribution keeps a Service's traffic in its zone, where the cluster supports that.
	TrafficDistribution Adjustment = "trafficDistribution"
	// Proxy passes the cluster's proxy settings to a workload's containers.
	Proxy Adjustment = "proxy"
	// Restart rolls a workload's pods when a ConfigMap or a Secret of the release that they read changes.
	Restart Adjustment = "restart"
)

// Pool names the nodes whose facts a rule uses.
type Pool string

// The pools. An empty Pool means Workers.
const (
	Workers      Pool = "workers"
	ControlPlane Pool = "controlPlane"
)

// Rule asks for adjustments to the objects that Target picks.
type Rule struct {
	Target manifest.Target `json:"target"`
	With   []Adjustment    `json:"with"`
	Pool   Pool            `json:"pool,omitempty"`
	// Tolerate lists tolerations to add after Evictable has removed those without a key.
	Tolerate []corev1.Toleration `json:"tolerate,omitempty"`
}

// ParseFlag reads WHAT=Kind/name, where WHAT is one adjustment or several with commas between them.
func ParseFlag(flag string) (Rule, error) {
	what, target, found := strings.Cut(flag, "=")
	if !found {
		return Rule{}, fmt.Errorf("fit %q must be WHAT=Kind/name, such as replicas=Deployment/api", flag)
	}
	rule := Rule{Target: manifest.Target(target)}
	for name := range strings.SplitSeq(what, ",") {
		rule.With = append(rule.With, Adjustment(strings.TrimSpace(name)))
	}
	return rule, rule.Validate()
}

// Validate reports the mistakes in a rule that can be found without the chart.
func (r Rule) Validate() error {
	if err := r.Target.Validate(); err != nil {
		return fmt.Errorf("fit: %w", err)
	}
	if err := r.validateSettings(); err != nil {
		return fmt.Errorf("fit %s: %w", r.Target, err)
	}
	return nil
}

func (r Rule) validateSettings() error {
	const known = "replicas, disruption, evictable, trafficDistribution, proxy or restart"
	if len(r.With) == 0 {
		return errors.New(`"with" is empty: list ` + known)
	}
	for _, name := range r.With {
		if _, found := adjustments()[name]; !found {
			return fmt.Errorf("unknown adjustment %q: use %s", name, known)
		}
	}
	if r.Pool != "" && r.Pool != Workers && r.Pool != ControlPlane {
		return fmt.Errorf("unknown pool %q: use %s or %s", r.Pool, Workers, ControlPlane)
	}
	if len(r.Tolerate) > 0 && !slices.Contains(r.With, Evictable) {
		return errors.New(`"tolerate" has no effect without evictable in "with"`)
	}
	if slices.ContainsFunc(r.Tolerate, func(t corev1.Toleration) bool { return t.Key == "" }) {
		return errors.New(`each entry of "tolerate" needs a key: one without would tolerate a cordon too`)
	}
	return nil
}
