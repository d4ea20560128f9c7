package adapt

import (
	"context"
	"slices"

	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/internal/inspect/scaling"
	"github.com/topoform/topoform/internal/inspect/workload"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/render/fit"
)

// plan is the decision for one workload.
type plan struct {
	// Workload is the workload as the user's values render it on several zones.
	*workload.Workload

	scaled bool
	reason string
	// count and election are the values that set its replica count and turn on leader election. If count is nil, only a
	// fit rule can scale it.
	count, election *trial
	// budget is the value that switches its budget on and off, or nil.
	budget *trial
	// alreadyReplicated is set if adapt does not scale it, but it has several replicas on every topology.
	alreadyReplicated bool
}

// replicated reports whether the workload will have several replicas, which need a budget and spreading.
func (p plan) replicated() bool { return p.scaled || p.alreadyReplicated }

// planWorkloads decides for each workload whether to scale it.
func (e *experimenter) planWorkloads(ctx context.Context) ([]plan, error) {
	counts := e.findCounts(ctx)
	raised := e.renderWithMoreReplicas(ctx, counts)
	found, err := e.findOptionalValues(ctx, raised)
	if err != nil {
		return nil, err
	}
	var plans []plan
	for _, w := range e.base.replicated() {
		plans = append(plans, e.planWorkload(w, counts, found, raised))
	}

	decided := make([]plan, len(plans))
	for i, p := range plans {
		decided[i] = e.decideHowToScale(p, plans, raised)
	}
	return decided, nil
}

// decideHowToScale falls back on a fit rule if the value for the count would also scale an unsafe workload.
func (e *experimenter) decideHowToScale(p plan, all []plan, raised *rendering) plan {
	if !p.scaled {
		return p
	}
	if p.count != nil && slices.ContainsFunc(all, func(other plan) bool { return !other.scaled && p.count.affects(other.ID()) }) {
		if raised.Elects(raised.workload(p.ID())) && !e.base.Elects(p.Workload) {
			return p.notScaled("it elects a leader only through " + p.count.path() + ", which also scales what is not safe")
		}
		p.count = nil
	}
	if p.count == nil && (p.Autoscaled || !e.rulesApply(e.original, ruleFor(p, fit.Replicas))) {
		return p.notScaled("neither a value nor a fit rule can set its count")
	}
	return p
}

// notScaled returns the plan for a workload that is safe to scale, but is not scaled for the given reason.
func (p plan) notScaled(reason string) plan {
	p.scaled = false
	p.reason = reason
	p.alreadyReplicated = p.Replicas > 1
	return p
}

func (e *experimenter) planWorkload(w *workload.Workload, counts trials, found optionalValues, raised *rendering) plan {
	id := w.ID()
	p := plan{Workload: w, count: counts.mostSpecific(id), election: found.elections.mostSpecific(id), budget: found.budgets.mostSpecific(id)}

	// Some charts turn leader election on by themselves at the second replica.
	judged := raised
	if p.election != nil && !e.setByUser(p.election.key) {
		judged = p.election.result
	}
	subject := *judged.workload(id)
	subject.Replicas, subject.MaxReplicas = w.Replicas, w.MaxReplicas
	verdict := judged.Judge(&subject, scaling.ChartOptions{
		Autoscaler: found.autoscalers.pathFor(id), Budget: found.budgets.pathFor(id), Claim: found.claim(p), FixedCount: p.count == nil,
	})
	verdict.Reason = judged.masker.Text(verdict.Reason) // It can quote the name of a claim or a volume.

	switch obstacle := e.reasonNotToScale(p, counts); {
	case e.followsAlready(id):
		p.reason = "it follows the topology already"
	case verdict.Safety != scaling.Safe:
		p.reason = verdict.Reason
	case obstacle != "":
		return p.notScaled(obstacle)
	default:
		p.reason = verdict.Reason
		p.scaled = true
	}
	return p
}

// reasonNotToScale says why a workload is not scaled even if that is safe, or returns "".
func (e *experimenter) reasonNotToScale(p plan, counts trials) string {
	switch {
	case p.count != nil && e.setByUser(p.count.key):
		return "your values set " + p.count.path()
	case slices.ContainsFunc(e.prepared.Spec.Patches, func(patch render.Patch) bool {
		return patch.Target.Matches(p.ID()) && untyped.Map(patch.Patch["spec"])["replicas"] != nil
	}):
		return "a patch of yours sets its count"
	case p.election != nil && e.setByUser(p.election.key):
		return "your values turn its leader election off (" + p.election.path() + ")"
	case p.count != nil && p.count.replaces:
		return "a change of " + p.count.path() + " would rename or replace a workload"
	case p.Autoscaled && p.MaxReplicas < 2:
		return "its autoscaler allows only one replica"
	case p.count == nil && counts.firstRefused() != nil:
		return "the chart refuses a change of " + counts.firstRefused().path()
	}
	return ""
}

func (e *experimenter) followsAlready(id manifest.ID) bool {
	onSingleNode, onZones := e.original[e.singleNode].workload(id), e.original[e.multiZone].workload(id)
	return onSingleNode == nil || onZones == nil || onSingleNode.Replicas != onZones.Replicas
}
