package adapt

import (
	"slices"
	"strings"

	"github.com/topoform/topoform/internal/inspect/check"
	"github.com/topoform/topoform/internal/inspect/workload"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render/fit"
)

// blockers says what a workload blocks on some topology: a drain through its budget, or its own scheduling.
type blockers struct{ budget, placement bool }

func (e *experimenter) findBlockers(renderings []*rendering) map[manifest.ID]blockers {
	blockersOf := map[manifest.ID]blockers{}
	options := check.Options{Namespace: e.prepared.Spec.Namespace, Waivers: e.prepared.Spec.Waive}
	for i, r := range renderings {
		options.CRDs = r.crds
		for _, finding := range check.Warnings(r.Objects, e.cases[i].Facts, options) {
			for _, w := range r.replicated() {
				blocks := blockersOf[w.ID()]
				blocks.budget = blocks.budget || slices.ContainsFunc(r.Set.BudgetsOf(w), func(b *workload.Budget) bool { return b.ID() == finding.Object })
				blocks.placement = blocks.placement || w.ID() == finding.Object && finding.Rule == "cannot-schedule"
				blockersOf[w.ID()] = blocks
			}
		}
	}
	return blockersOf
}

// workloadsWithBlockingBudget lists the workloads whose budget blocks a drain with the user's values.
func (e *experimenter) workloadsWithBlockingBudget() []*workload.Workload {
	blockersOf := e.findBlockers(e.original)
	return slices.DeleteFunc(e.base.replicated(), func(w *workload.Workload) bool { return !blockersOf[w.ID()].budget })
}

// fitRules returns the fit rules for whatever is still missing in the renderings, which include the choices.
func (e *experimenter) fitRules(plans []plan, renderings []*rendering) (rules []Rule) {
	blockersOf, zones := e.findBlockers(renderings), renderings[e.multiZone]
	for _, p := range plans {
		if rule, needed := e.workloadRule(p, renderings, blockersOf[p.ID()]); needed {
			rules = append(rules, rule)
		}
	}
	for _, p := range plans {
		w := zones.workload(p.ID())
		if !p.replicated() || w == nil {
			continue
		}
		for _, service := range zones.servicesWithoutDistribution(w) {
			rule := Rule{fit.Rule{Target: target(service), With: []fit.Adjustment{fit.TrafficDistribution}}, "the chart has no value for its trafficDistribution"}
			if !slices.ContainsFunc(rules, func(r Rule) bool { return r.Target == rule.Target }) && zones.selectsOnlyReplicated(service, plans) {
				rules = append(rules, rule)
			}
		}
	}
	return e.keepApplicable(rules, renderings)
}

func (e *experimenter) workloadRule(p plan, renderings []*rendering, blocks blockers) (Rule, bool) {
	rule := Rule{Rule: ruleFor(p, fit.Disruption)}
	onSingleNode, onZones := renderings[e.singleNode].workload(p.ID()), renderings[e.multiZone].workload(p.ID())
	switch {
	case onSingleNode == nil || onZones == nil:
	case p.scaled && p.count == nil:
		rule = Rule{ruleFor(p, fit.Replicas), p.reason + ", and the chart has no value for its count alone"}
	case e.userConfiguresBudget(p): // A rule would override the user's own settings.
	case blocks.placement:
		rule.Reason = "on a small cluster its pods would find no node"
	case blocks.budget:
		rule.Reason = "its budget would block a drain, and the chart has no value that mends it"
	case p.replicated():
		if lacks := e.describeMissing(onSingleNode, onZones, renderings); len(lacks) > 0 {
			rule.Reason = "the chart has no value that " + strings.Join(lacks, " or ")
		}
	}
	return rule, rule.Reason != ""
}

func ruleFor(p plan, with fit.Adjustment) fit.Rule {
	rule := fit.Rule{Target: target(p.Object), With: []fit.Adjustment{with}}
	if p.OnControlPlane() {
		rule.Pool = fit.ControlPlane
	}
	return rule
}

func (e *experimenter) describeMissing(onSingleNode, onZones *workload.Workload, renderings []*rendering) (lacks []string) {
	switch budget := renderings[e.multiZone].validBudget(onZones.ID()); {
	case budget == nil:
		lacks = append(lacks, "gives it a budget")
	case renderings[e.singleNode].hasBudget(onSingleNode):
		lacks = append(lacks, "removes its budget on one node")
	case budget.Spec.UnhealthyPodEvictionPolicy == nil:
		lacks = append(lacks, "lets its unhealthy pods be evicted")
	}
	if !onZones.HasSelfAntiAffinity() && onZones.HostPort() == 0 {
		lacks = append(lacks, "spreads it over nodes")
	}
	if !onZones.SpreadsOverZones() {
		lacks = append(lacks, "spreads it over zones")
	}
	return lacks
}

// selectsOnlyReplicated reports whether every workload behind a Service has several replicas.
func (r *rendering) selectsOnlyReplicated(service *manifest.Object, plans []plan) bool {
	return !slices.ContainsFunc(plans, func(p plan) bool {
		w := r.workload(p.ID())
		return !p.replicated() && w != nil && slices.Contains(r.Services(w), service)
	})
}

// keepApplicable returns the rules that apply. Nearly always all of them do, and one run of fit shows that.
func (e *experimenter) keepApplicable(rules []Rule, renderings []*rendering) []Rule {
	all := make([]fit.Rule, len(rules))
	for i, rule := range rules {
		all[i] = rule.Rule
	}
	if e.rulesApply(renderings, all...) {
		return rules
	}
	return slices.DeleteFunc(rules, func(rule Rule) bool { return !e.rulesApply(renderings, rule.Rule) })
}

// rulesApply reports whether the rules succeed in every case, and each matches only one object. A target has no
// namespace, so it could match two.
func (e *experimenter) rulesApply(renderings []*rendering, rules ...fit.Rule) bool {
	for i, r := range renderings {
		cluster := fit.Cluster{Facts: e.cases[i].Facts, Namespace: e.prepared.Spec.Namespace, CRD: fit.Among(r.crds)}
		if _, err := fit.Apply(r.Objects, rules, cluster); err != nil {
			return false
		}
		matches := map[manifest.Target]int{}
		for _, o := range r.Objects {
			matches[target(o)]++
		}
		if slices.ContainsFunc(rules, func(rule fit.Rule) bool { return matches[rule.Target] > 1 }) {
			return false
		}
	}
	return true
}

func target(o *manifest.Object) manifest.Target {
	return manifest.Target(o.GetKind() + "/" + o.GetName())
}
