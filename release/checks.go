package release

import (
	"context"
	"fmt"
	"slices"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/inspect/check"
)

// runChecks runs the checks that precede the first write, all at the same time, and returns the proposal with their
// findings. It returns an error if an object is invalid, or if the record would not fit in its Secret.
func (p proposer) runChecks(ctx context.Context, proposed proposal) (proposal, error) {
	var (
		pods         podReport
		ruleWarnings []string
	)
	group, groupCtx := parallel.WithContext(ctx)
	group.Go(func() error { return p.validate(groupCtx, proposed.plan) })
	group.Go(func() error {
		pods = p.checkPods(groupCtx, proposed)
		return nil
	})
	group.Go(func() error {
		ruleWarnings = p.checkRules(proposed)
		return nil
	})
	if err := group.Wait(); err != nil {
		return proposal{}, err
	}
	unused, _ := proposed.waitForUnused() // Unused values are only advice, so a failed search does not stop an apply.

	proposed.pods = pods
	proposed.warnings = slices.Concat(unused.warnings, ruleWarnings)
	proposed.next.Inputs.Unused = unused.paths
	return proposed, checkRecordSize(proposed.next)
}

// checkRules returns a warning for everything in a new revision that would block a drain or a rollout.
func (p proposer) checkRules(proposed proposal) []string {
	if proposed.next.current().State == Deployed {
		return nil
	}
	var warnings []string
	for _, finding := range check.Warnings(proposed.rendered.desired.Objects(), proposed.rendered.env.Facts, p.prepared.Spec.checkOptions()) {
		warnings = append(warnings, fmt.Sprintf("%s: %s (%s); fix: %s", finding.Object, finding.Message, finding.Rule, finding.Fix))
	}
	return warnings
}

// showWarnings reports the warnings of the render and of the checks.
func (p proposer) showWarnings(proposed proposal) {
	for _, warning := range slices.Concat(proposed.next.Inputs.Warnings, proposed.warnings) {
		p.warn(warning)
	}
}

func (s Spec) checkOptions() check.Options {
	return check.Options{Namespace: s.Namespace, Waivers: s.Waive}
}
