// Package adapt finds out how a chart can follow the topology, and writes that down as computed values and fit rules.
//
// It knows no chart. It lists the values that the templates read, and renders with each likely one changed to see which
// workload it moves. Package scaling then judges each workload, with what the chart turned out to offer it. The values
// that survive a render on every profile become a template, and fit rules make up for what is still lacking.
package adapt

import (
	"context"

	"github.com/topoform/topoform/internal/feature/matrix"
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
	plans, counts := l.chooseCounts(ctx, plans)
	choices, err := l.choose(ctx, plans, counts)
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
