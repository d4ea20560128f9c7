// Package adapt finds out how a chart can follow the topology, and writes that down as computed values and fit rules.
//
// It knows no chart. It lists the values that the templates read, and renders with each likely one changed to see which
// workload it moves. Package scaling then judges each workload, with what the chart turned out to offer it. The values
// that survive a render on every profile become a template, and fit rules make up for what is still lacking.
package adapt

import (
	"context"
	"slices"

	"github.com/topoform/topoform/internal/matrix"
	"github.com/topoform/topoform/internal/scaling"
	"github.com/topoform/topoform/internal/workload"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render/fit"
)

// Result is what makes a release follow the topology.
type Result struct {
	// Workloads has each that keeps a count of replicas.
	Workloads []Decision
	// Template is a *.gotmpl of values, to rank below the user's own. It is empty if the chart has none to compute.
	Template string
	// Rules follow the user's own.
	Rules []Rule
}

// Decision says whether a workload is scaled.
type Decision struct {
	Object string `json:"object"`
	Scaled bool   `json:"scaled"`
	// Reason is the evidence for scaling it, or why it is left alone.
	Reason string `json:"reason"`
}

// Rule is a fit rule, with what it makes up for.
type Rule struct {
	fit.Rule

	Reason string `json:"reason"`
}

// Run adapts a release. cases has it on every profile.
func Run(ctx context.Context, prepared *release.Prepared, cases []matrix.Case) (*Result, error) {
	l, err := newLab(ctx, prepared, cases)
	if err != nil {
		return nil, err
	}
	plans, err := l.judge(ctx)
	if err != nil {
		return nil, err
	}
	choices, err := l.choose(ctx, plans)
	if err != nil {
		return nil, err
	}
	choices, views := l.keepSound(ctx, choices)

	result := &Result{Template: template(prepared, choices), Rules: l.rules(plans, views)}
	for _, p := range plans {
		result.Workloads = append(result.Workloads, Decision{Object: p.ID().String(), Scaled: p.scaled, Reason: p.reason})
	}
	// An experiment that was cut short looks like one that the chart refused.
	return result, context.Cause(ctx)
}

// plan is what is to become of one workload.
type plan struct {
	// Workload is as the user's values have it on several zones.
	*workload.Workload

	scaled bool
	reason string
	// count and election are the values that scale it. count is nil where that takes a fit rule.
	count, election *trial
	// budget is the value that switches its budget, or nil.
	budget *trial
	// ownCount is set if the user's values give it several replicas.
	ownCount bool
}

// replicated reports whether it will have several replicas to protect and to spread.
func (p plan) replicated() bool { return p.scaled || p.ownCount }

// judge decides for each workload whether to scale it.
func (l *lab) judge(ctx context.Context) ([]plan, error) {
	counts := l.findCounts(ctx)
	raised := l.raise(ctx, counts)
	found, err := l.findOffers(ctx, raised)
	if err != nil {
		return nil, err
	}
	var plans []plan
	for _, w := range l.base.replicated() {
		plans = append(plans, l.plan(w, counts, found, raised))
	}

	// A value that would also scale what is not safe is of no use.
	for i, p := range plans {
		if p.count != nil && slices.ContainsFunc(plans, func(other plan) bool { return !other.scaled && p.count.moves(other.ID()) }) {
			plans[i].count = nil
		}
	}
	return plans, nil
}

func (l *lab) plan(w *workload.Workload, counts trials, found offers, raised *view) plan {
	id := w.ID()
	p := plan{Workload: w, count: counts.narrowest(id), election: found.elections.narrowest(id), budget: found.budgets.narrowest(id)}

	// Some charts turn leader election on by themselves at the second replica.
	judged := raised
	if p.election != nil && !l.isUsers(p.election.key) {
		judged = p.election.view
	}
	subject := *judged.workload(id)
	subject.Replicas, subject.MaxReplicas = w.Replicas, w.MaxReplicas
	verdict := judged.Judge(&subject, scaling.Offers{
		Autoscaler: found.autoscalers.name(id), Budget: found.budgets.name(id), Claim: found.claims.name(id), FixedCount: p.count == nil,
	})

	switch obstacle := l.obstacle(p, counts); {
	case l.followsAlready(id):
		p.reason = "it follows the topology already"
	case verdict.Safety != scaling.Safe:
		p.reason = verdict.Reason
	case obstacle != "":
		p.reason, p.ownCount = obstacle, w.Replicas > 1
	default:
		p.reason, p.scaled = verdict.Reason, true
	}
	return p
}

// obstacle says why a workload that is safe to scale is left alone all the same.
func (l *lab) obstacle(p plan, counts trials) string {
	switch {
	case p.count != nil && l.isUsers(p.count.key):
		return "your values set " + p.count.key.String()
	case p.election != nil && l.isUsers(p.election.key):
		return "your values turn its leader election off (" + p.election.key.String() + ")"
	case p.count != nil && p.count.replaces:
		return "a change of " + p.count.key.String() + " would rename or replace a workload"
	case p.count == nil && p.Autoscaled:
		return "an autoscaler sets its count"
	case p.count == nil && counts.refused() != nil:
		return "the chart refuses a change of " + counts.refused().key.String()
	}
	return ""
}

func (l *lab) followsAlready(id manifest.ID) bool {
	alone, spread := l.before[l.oneNode].workload(id), l.before[l.zones].workload(id)
	return alone == nil || spread == nil || alone.Replicas != spread.Replicas
}
