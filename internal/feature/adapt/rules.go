package adapt

import (
	"slices"
	"strings"

	"github.com/topoform/topoform/internal/inspect/check"
	"github.com/topoform/topoform/internal/inspect/workload"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render/fit"
)

// trouble is how a workload blocks in some case.
type trouble struct{ budget, placement bool }

func (l *lab) troubles(views []*view) map[manifest.ID]trouble {
	troubles := map[manifest.ID]trouble{}
	options := check.Options{Namespace: l.prepared.Spec.Namespace, Waivers: l.prepared.Spec.Waive}
	for i, v := range views {
		options.CRDs = v.crds
		for _, finding := range check.Warnings(v.Objects, l.cases[i].Facts, options) {
			for _, w := range v.replicated() {
				t := troubles[w.ID()]
				t.budget = t.budget || slices.ContainsFunc(v.Set.BudgetsOf(w), func(b *workload.Budget) bool { return b.ID() == finding.Object })
				t.placement = t.placement || w.ID() == finding.Object && finding.Rule == "cannot-schedule"
				troubles[w.ID()] = t
			}
		}
	}
	return troubles
}

// blocked lists the workloads whose budget blocks as the user has them.
func (l *lab) blocked() []*workload.Workload {
	troubles := l.troubles(l.before)
	return slices.DeleteFunc(l.base.replicated(), func(w *workload.Workload) bool { return !troubles[w.ID()].budget })
}

// rules returns the fit rules for what is still lacking in the views, which have the choices.
func (l *lab) rules(plans []plan, views []*view) (rules []Rule) {
	troubles, zones := l.troubles(views), views[l.zones]
	for _, p := range plans {
		if rule, needed := l.workloadRule(p, views, troubles[p.ID()]); needed {
			rules = append(rules, rule)
		}
	}
	for _, p := range plans {
		w := zones.workload(p.ID())
		if !p.replicated() || w == nil {
			continue
		}
		for _, service := range zones.unrouted(w) {
			rule := Rule{fit.Rule{Target: target(service), With: []fit.Adjustment{fit.TrafficDistribution}}, "the chart has no value for its trafficDistribution"}
			if !slices.ContainsFunc(rules, func(r Rule) bool { return r.Target == rule.Target }) && zones.servesOnly(service, plans) {
				rules = append(rules, rule)
			}
		}
	}
	return slices.DeleteFunc(rules, func(rule Rule) bool { return !l.fits(rule.Rule, views) })
}

func (l *lab) workloadRule(p plan, views []*view, trouble trouble) (Rule, bool) {
	rule := Rule{Rule: ruleFor(p, fit.Disruption)}
	alone, spread := views[l.oneNode].workload(p.ID()), views[l.zones].workload(p.ID())
	switch {
	case alone == nil || spread == nil:
	case p.scaled && p.count == nil:
		rule = Rule{ruleFor(p, fit.Replicas), p.reason + ", and the chart has no value for its count alone"}
	case l.hasUsersBudget(p): // The rule would overrule the user.
	case trouble.placement:
		rule.Reason = "on a small cluster its pods would find no node"
	case trouble.budget:
		rule.Reason = "its budget would block a drain, and the chart has no value that mends it"
	case p.replicated():
		if lacks := l.lacks(alone, spread, views); len(lacks) > 0 {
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

func (l *lab) lacks(alone, spread *workload.Workload, views []*view) (lacks []string) {
	switch budget := views[l.zones].soundBudget(spread.ID()); {
	case budget == nil:
		lacks = append(lacks, "gives it a budget")
	case views[l.oneNode].hasBudget(alone):
		lacks = append(lacks, "removes its budget on one node")
	case budget.Spec.UnhealthyPodEvictionPolicy == nil:
		lacks = append(lacks, "lets its unhealthy pods be evicted")
	}
	if !spread.AvoidsItself() && spread.HostPort() == 0 {
		lacks = append(lacks, "spreads it over nodes")
	}
	if !spread.SpreadsOverZones() {
		lacks = append(lacks, "spreads it over zones")
	}
	return lacks
}

// servesOnly reports whether all that a Service selects has several replicas to choose from.
func (v *view) servesOnly(service *manifest.Object, plans []plan) bool {
	return !slices.ContainsFunc(plans, func(p plan) bool {
		w := v.workload(p.ID())
		return !p.replicated() && w != nil && slices.Contains(v.Services(w), service)
	})
}

// fits reports whether fit takes the rule in every case, for one object. A target cannot tell namespaces apart.
func (l *lab) fits(rule fit.Rule, views []*view) bool {
	for i, v := range views {
		targets := slices.DeleteFunc(slices.Clone(v.Objects), func(o *manifest.Object) bool { return !rule.Target.Matches(o.ID()) })
		_, err := fit.Apply(v.Objects, []fit.Rule{rule}, fit.Cluster{Facts: l.cases[i].Facts, Namespace: l.prepared.Spec.Namespace, CRD: fit.Among(v.crds)})
		if err != nil || len(targets) > 1 {
			return false
		}
	}
	return true
}

func target(o *manifest.Object) manifest.Target {
	return manifest.Target(o.GetKind() + "/" + o.GetName())
}
