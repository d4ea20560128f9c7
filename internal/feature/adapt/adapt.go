package adapt

import (
	"context"

	"github.com/topoform/topoform/internal/feature/matrix"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render/fit"
)

// Result is what makes a release follow the topology.
type Result struct {
	// Workloads has a decision for each workload that has a replica count.
	Workloads []Decision
	// Template is a template of computed values, which ranks below the user's own values. It is empty if the chart has
	// no value to compute.
	Template string
	// Rules are fit rules, which come after the user's own.
	Rules []Rule
}

// Decision says whether a workload is scaled.
type Decision struct {
	Object string `json:"object"`
	Scaled bool   `json:"scaled"`
	// Reason is the evidence for scaling it, or why it is left alone.
	Reason string `json:"reason"`
}

// Rule is a fit rule, with the reason why it is needed.
type Rule struct {
	fit.Rule

	Reason string `json:"reason"`
}

// Run adapts a release. cases must have one case for each profile.
func Run(ctx context.Context, prepared *release.Prepared, cases []matrix.Case) (*Result, error) {
	e, err := newExperimenter(ctx, prepared, cases)
	if err != nil {
		return nil, err
	}
	plans, err := e.planWorkloads(ctx)
	if err != nil {
		return nil, err
	}
	plans, counts := e.chooseCounts(ctx, plans)
	choices, err := e.choose(ctx, plans, counts)
	if err != nil {
		return nil, err
	}
	choices, renderings := e.keepValidChoices(ctx, choices)

	result := &Result{Template: printTemplate(prepared, choices), Rules: e.fitRules(plans, renderings)}
	for _, p := range plans {
		result.Workloads = append(result.Workloads, Decision{Object: p.ID().String(), Scaled: p.scaled, Reason: p.reason})
	}
	// A cancelled render looks like one that the chart refused, so the result is not valid then.
	return result, context.Cause(ctx)
}
